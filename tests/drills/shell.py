"""Drills as someone at a terminal does them."""

import os

from schedlab.backends import lifecycle
from schedlab.kube.cluster import Cluster
from schedlab_grader.exercises.attempt import Attempt
from tests.commands import run, schedlab


def drill(home, *arguments, **options):
    return schedlab("drill", *arguments, env=os.environ | home.variables(), **options)


def attempt_at(home, exercise):
    lifecycle.up(home, exercise.spec)
    return Attempt(exercise, Cluster(home))


def in_the_shell(home, script, **options):
    return run("/bin/sh", "-e", input=script, env=os.environ | home.variables(), **options)
