"""Submissions to a fixed lab that share unusual text. A right answer is never unusual."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

from schedlab.errors import InputError
from schedlab_grader.classroom.assignment import LabAssignment
from schedlab_grader.classroom.digests import text_digest
from schedlab_grader.classroom.standing.records import Record
from schedlab_grader.exercises.results import Outcome
from schedlab_grader.marking.repair import repair
from schedlab_grader.notebooks.build import build_notebook
from schedlab_grader.notebooks.cells import Cell, Notebook, cell_digest
from schedlab_grader.notebooks.reading import parse_notebook
from schedlab_grader.notebooks.source import Answer

# Text that more students share than this, or than this share of a large class, is common.
_FEW, _SMALL_SHARE = 4, 0.03
_SHORTEST_REMARK, _SHORTEST_ANSWER = 15, 20
_COMMENT = re.compile(r"(?:^|\s)#+\s*(.*)")
# Jupyter draws these anew for each widget that is shown, and each cell that is added.
_RANDOM_ID = re.compile(r'"(?:model_id|id)": *"([0-9a-f-]{32,36})"')
_PREDICTION = re.compile(r"lab\.answer\([^()]*\)")
_SAME_ORIGIN = "cells or saved output that came from one notebook"
_SAME_FILE = "the same file, byte for byte"


class Sign(NamedTuple):
    """Something that two submissions share."""

    description: str
    text: str = ""
    # Like `text` it must be the same in both, but it is not worth showing.
    digest: str = ""


@dataclass
class Pair:
    students: tuple[str, str]
    signs: list[tuple[str, str]] = field(default_factory=list)


def similar_pairs(lab: LabAssignment, records: Mapping[str, Record]) -> list[Pair]:
    """Return the pairs of students who share unusual text, those who share most first."""
    given = _Given(lab)
    holders: dict[Sign, list[str]] = defaultdict(list)
    for student, record in records.items():
        try:
            data = lab.submission(student).notebook
            handed = parse_notebook(data)
            # The lab's other cells are nobody's own, even once they are dropped or reworded.
            own = [cell.node for cell in handed.cells if given.could_be_own(cell, handed)]
            notebook = Notebook(repair(Notebook(handed.node | {"cells": own}), lab.master.node)[0])
        except InputError:
            continue
        signs = [*_remarks(notebook, given), *_wrong_answers(notebook, record, given)]
        signs += _traces(data, notebook, given)
        for sign in dict.fromkeys(signs):
            holders[sign].append(student)
    pairs: dict[tuple[str, str], Pair] = {}
    for sign, students in holders.items():
        if len(students) <= max(_FEW, _SMALL_SHARE * len(records)):
            for two in combinations(students, 2):
                pair = pairs.setdefault(two, Pair(two))
                shown = sign.description, sign.text
                if shown not in pair.signs:
                    pair.signs.append(shown)
    return sorted(pairs.values(), key=lambda pair: (-len(pair.signs), pair.students))


class _Given:
    """What anyone could have had: the lab's own text, and its published answers."""

    def __init__(self, lab: LabAssignment) -> None:
        texts = [cell.source for cell in lab.master.cells]
        texts += [cell.source for cell in build_notebook(lab.lab).cells]
        texts += [answer.code for key in lab.lab.exercises for answer in _answers(lab, key)]
        self.text = _squeezed("\n".join(texts)).casefold()
        self.ids = set(_RANDOM_ID.findall(json.dumps(lab.master.node)))
        self.lines = {line for text in texts for line in _code_lines(text)}
        self.starters = {
            key: set(_code_lines("\n".join(code)))
            for key, code in lab.master.exercise_code().items()
        }
        self._cells = lab.master.by_grade_id

    def could_be_own(self, cell: Cell, handed: Notebook) -> bool:
        if cell.grade_id:
            return cell.grade_id in self._cells
        return cell_digest(cell.source) not in handed.first_digests.values()


def _answers(lab: LabAssignment, key: str) -> list[Answer]:
    try:
        return lab.lab.variant(key).answers
    except InputError:  # Marking does not need answers.md.
        return []


def _squeezed(text: str) -> str:
    return " ".join(text.split())


def _code_lines(source: str) -> list[str]:
    lines = (_squeezed(_COMMENT.sub("", line)).replace("'", '"') for line in source.splitlines())
    return list(filter(None, lines))


def _traces(data: bytes, notebook: Notebook, given: _Given) -> Iterator[Sign]:
    text = data.decode(errors="replace")
    yield from (Sign(_SAME_ORIGIN, digest=one) for one in {*_RANDOM_ID.findall(text)} - given.ids)
    # Files that hold nothing but the published answers may be alike by themselves.
    code = "\n".join(cell.source for cell in notebook.cells if cell.is_code)
    if '"output_type"' in text or not given.lines.issuperset(
        _code_lines(_PREDICTION.sub("", code))
    ):
        yield Sign(_SAME_FILE, digest=text_digest(text))


def _remarks(notebook: Notebook, given: _Given) -> Iterator[Sign]:
    for cell in notebook.cells:
        for line in cell.source.splitlines():
            comment = _COMMENT.search(line)
            text = _squeezed((comment[1] if comment else "") if cell.is_code else line)
            is_prose = not re.search(r"kubectl|cluster\.|lab\.", text)
            if len(text) >= _SHORTEST_REMARK and is_prose and text.casefold() not in given.text:
                yield Sign("the comment" if cell.is_code else "the note", text)


def _wrong_answers(notebook: Notebook, record: Record, given: _Given) -> Iterator[Sign]:
    """Yield wrong answers, except predictions and short slips, which match by chance."""
    cells = notebook.exercise_code()
    for mark in record.exercises:
        if mark.outcome != Outcome.FAILED:
            continue
        code = "\n".join(cells.get(mark.id, []))
        lines = _code_lines(_PREDICTION.sub("", code))
        written = [line for line in lines if line not in given.starters.get(mark.id, ())]
        if len("".join(written)) >= _SHORTEST_ANSWER and not given.lines.issuperset(written):
            yield Sign(f"a wrong answer to “{mark.title}”", "\n".join(written))
