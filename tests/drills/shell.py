"""Drills as someone at a terminal does them."""

import os

from tests.commands import run, schedlab


def drill(home, *arguments, **options):
    return schedlab("drill", *arguments, env=os.environ | home.variables(), **options)


def in_the_shell(home, script, **options):
    return run("/bin/sh", "-e", input=script, env=os.environ | home.variables(), **options)
