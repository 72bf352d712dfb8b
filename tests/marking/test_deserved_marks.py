"""Answers that are easy to mark wrongly, through `schedlab check`."""

import json
from functools import cache
from pathlib import Path

import nbformat
import pytest
import yaml
from nbformat.v4 import new_code_cell

from schedlab_grader.notebooks.build import build_notebook
from schedlab_grader.notebooks.source import find_lab
from tests.commands import schedlab
from tests.marking.notebooks import place_of

CASES = yaml.safe_load((Path(__file__).parent / "marks.yaml").read_text())


def notebooks():
    """Cases share a notebook where they answer different exercises of one lab."""
    groups = []
    for case in CASES:
        for group in groups:
            taken = {key for other in group for key in other["answers"]}
            if group[0]["lab"] == case["lab"] and taken.isdisjoint(case["answers"]):
                group.append(case)
                break
        else:
            groups.append([case])
    return groups


@pytest.fixture(scope="module")
def marks_of(tmp_path_factory):
    @cache
    def check(number):
        cases = notebooks()[number]
        notebook = build_notebook(find_lab(cases[0]["lab"]))
        for key, (first, *others) in (item for case in cases for item in case["answers"].items()):
            place = place_of(notebook, f"{key}-answer")
            notebook.cells[place].source = first
            notebook.cells[place + 1 : place + 1] = map(new_code_cell, others)
        path = tmp_path_factory.mktemp("marks") / "work.ipynb"
        nbformat.write(notebook, path)
        done = schedlab("check", path, "--json", check=False)
        assert done.returncode == 1, done.stderr
        return {exercise["id"]: exercise for exercise in json.loads(done.stdout)["exercises"]}

    return lambda case: check(next(n for n, group in enumerate(notebooks()) if case in group))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["about"])
@pytest.mark.cluster
def test_it_gets_the_mark_that_it_deserves(case, marks_of):
    mark = marks_of(case)[case["exercise"]]
    assert mark["outcome"] == {"full": "passed", "less": "failed"}[case["right"]]
    assert (mark["score"] == mark["max_score"]) == (case["right"] == "full")
