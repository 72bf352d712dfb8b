"""What a release documented can still be typed and called in the same way.

released/surface-N.txt has a line for each command and Python name that release N added or
extended. Never change one.
"""

import inspect
import pkgutil
from functools import reduce
from pathlib import Path

import pytest
import typer

from schedlab.cli.app import app
from schedlab_grader import Dice, Experiment, Lab, open_drills, open_lab
from schedlab_grader.classroom.settings import Marking
from schedlab_grader.classroom.standing.term import Term
from schedlab_grader.exercises.attempt import Attempt

FILES = sorted(Path(__file__).parent.glob("released/surface-*.txt"))
LINES = [line for file in FILES for line in file.read_text().splitlines()]
COMMANDS = [line for line in LINES if line.startswith("schedlab ")]
IN_MODULES = [line for line in LINES if line.startswith(("schedlab.", "schedlab_grader."))]
ON_OBJECTS = [line for line in LINES if not line.startswith("schedlab")]


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_takes_the_same_arguments_and_flags(line):
    command, words = typer.main.get_command(app), line.split()[1:]
    while hasattr(command, "get_command") and not words[0].startswith("-"):
        command = command.get_command(None, words.pop(0))
    assert command
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    options = [p for p in command.params if p.param_type_name == "option"]
    flags = {name if p.is_flag else f"{name}=" for p in options for name in p.opts}
    assert {word for word in words if word.startswith("-")} <= flags
    assert not any(option.required for option in options)
    old = [word for word in words if not word.startswith("-")]
    old_required = [word for word in old if not word.startswith("[")]
    assert sum(p.required for p in arguments) <= len(old_required) <= len(old) <= len(arguments)


def assert_takes_the_same_calls(function, parameters):
    """`...` stands for a default that is not a number, a string or a boolean."""
    old, new = inspect.signature(eval(f"lambda {parameters}: None")), inspect.signature(function)
    today = list(new.parameters.values())
    by_position, by_name = [], {}
    for place, was in enumerate(old.parameters.values()):
        if was.kind in (was.VAR_POSITIONAL, was.VAR_KEYWORD):
            assert was.kind in [one.kind for one in today]
            continue
        now = today[place] if was.kind is was.POSITIONAL_ONLY else new.parameters[was.name]
        assert now.kind in (was.kind, now.POSITIONAL_OR_KEYWORD)
        assert was.kind is was.KEYWORD_ONLY or today[place] is now
        if was.default is not was.empty:
            assert was.default in (..., now.default), was.name
        elif was.kind is was.KEYWORD_ONLY:
            by_name[was.name] = None
        else:
            by_position.append(None)
    new.bind(*by_position, **by_name)  # Nothing more is required.


def assert_is_kept(line, find):
    name, _, parameters = line.partition("(")
    found = find(name)
    if parameters:
        assert_takes_the_same_calls(found, parameters.removesuffix(")"))


@pytest.mark.parametrize("line", IN_MODULES, ids=lambda line: line.partition("(")[0])
def test_a_name_can_be_imported_and_called_as_before(line):
    assert_is_kept(line, pkgutil.resolve_name)


def test_the_objects_of_a_notebook_and_of_a_check_have_the_same_members(cluster, subtests):
    own_lab = Lab()
    objects = {"cluster": cluster, "snapshot": cluster.snapshot(), "lab": open_lab("01-taints")}
    objects |= {"own_lab": own_lab, "experiment": Experiment(cluster, print), "Marking": Marking}
    objects |= {"drill": open_drills(), "dice": Dice("0"), "Term": Term}

    @own_lab.exercise(points=1)
    class Look:
        def check(self, expect):
            objects.update(expect=expect, pods=expect.pod("bee"), nodes=expect.nodes())

    with Attempt(own_lab.exercises["look"], cluster) as attempt:
        cluster.run("bee")
        attempt.judge()

    assert objects["expect"].namespace == "default"

    def find(name):
        owner, *members = name.split(".")
        return reduce(getattr, members, objects[owner])

    for line in ON_OBJECTS:
        with subtests.test(line):
            if line.startswith("expect."):  # These default to the exercise's own namespace.
                line = line.replace('namespace="default"', "namespace=...")
            assert_is_kept(line, find)
