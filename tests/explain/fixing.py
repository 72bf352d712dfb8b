"""Runs what a fix shows, as its reader would."""

import os

from tests.commands import run


def in_shell(cluster, script, check=True):
    path = f"{cluster.connection.home.kubectl.parent}{os.pathsep}{os.environ['PATH']}"
    return run("/bin/sh", "-ec", script, env=os.environ | {"PATH": path}, check=check)


def apply_fix(cluster, story):
    assert story.recipe.command, story
    in_shell(cluster, story.recipe.command)
