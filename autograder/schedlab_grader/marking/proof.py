"""Proves a lab: blank scores 0, right answers score full, and wrong ones fail for their reason.

Answers run in an IPython shell in this process, so call it in a process of its own.
"""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config

from schedlab.backends.lifecycle import private_home
from schedlab.errors import ClusterError
from schedlab.kube.cluster import Cluster
from schedlab.ui.notebook import GRADING
from schedlab_grader.exercises.answers import read_answers
from schedlab_grader.exercises.attempt import Attempt
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.results import Outcome, Result
from schedlab_grader.notebooks.build import build_notebook, opening_code, step_of
from schedlab_grader.notebooks.source import Answer, LabSource


@dataclass
class Proof:
    """What became of one exercise. It is proven if there are no problems."""

    lab: str
    exercise: str
    is_hands_on: bool = False
    # One for each answer tried, the blank one first: its label, score and feedback.
    trials: list[tuple[str, float, str]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def prove(
    lab: LabSource, only: Collection[str] = (), backend: str | None = None
) -> Iterator[Proof]:
    exercises = [found for key, found in lab.exercises.items() if not only or key in only]
    with private_home(backend) as home:
        os.environ.update({"SCHEDLAB_HOME": str(home.root), GRADING: "1"})
        bench = _Bench(lab, Cluster(home))
        for exercise in exercises:
            yield bench.prove(exercise)


class _Bench:
    def __init__(self, lab: LabSource, cluster: Cluster) -> None:
        self._lab, self._cluster = lab, cluster
        self._cells = build_notebook(lab).cells
        config = Config({"HistoryManager": {"enabled": False}})
        ipython_dir = str(cluster._home.root)
        self._shell: Any = InteractiveShell.instance(config=config, ipython_dir=ipython_dir)
        if error := self._run(opening_code(lab))[0]:
            raise ClusterError(f"The lab's first cell failed: {error}")
        self._fresh = dict(self._shell.user_ns)

    def _run(self, code: str) -> tuple[str, str]:
        """The cell's error, if any, and what it printed."""
        with capture_output() as captured:
            outcome = self._shell.run_cell(code)
        error = outcome.error_before_exec or outcome.error_in_exec
        return (
            f"{type(error).__name__}: {error}" if error else "",
            captured.stdout + captured.stderr,
        )

    def _given_cells(self, exercise: Exercise) -> list[str]:
        """The code from just after the set-up cell to the answer cell, as it is handed out."""
        steps = [step_of(cell) for cell in self._cells]
        start, end = (steps.index((role, exercise.id)) for role in ("setup", "answer"))
        return [c.source for c in self._cells[start + 1 : end + 1] if c.cell_type == "code"]

    def _try(self, exercise: Exercise, code: str | None) -> tuple[Result, str, bool]:
        """The result, the answer's own error, and whether the answer was a deed, not words."""
        *looks, starter = self._given_cells(exercise)
        # Only the first cell's names: an exercise may not lean on an earlier one.
        self._shell.user_ns.clear()
        self._shell.user_ns.update(self._fresh)
        with Attempt(exercise, self._cluster) as attempt:
            errors = [self._run(cell)[0] for cell in (*looks, starter if code is None else code)]
            is_deed = not read_answers(self._cluster) or not attempt.is_as_set(
                self._cluster.snapshot()
            )
            return attempt.judge(), "\n".join(filter(None, errors)), is_deed

    def prove(self, exercise: Exercise) -> Proof:
        proof = Proof(self._lab.name, exercise.id)
        answers = [answer for answer in self._lab.answers if answer.exercise == exercise.id]
        blank = Answer(exercise.id, "wrong", "")
        for number, answer in enumerate([blank, *answers]):
            label = "blank" if answer is blank else f"{answer.role} (answer {number})"
            result, error, is_deed = self._try(exercise, None if answer is blank else answer.code)
            feedback = "\n".join(filter(None, [error, result.text()]))
            proof.trials.append((label, result.score, feedback))
            proof.is_hands_on |= answer.role == "solution" and is_deed
            # A blank notebook must run to its end, so the starter may not raise either.
            may_raise = answer.role == "wrong" and answer is not blank
            fault = (
                "raised an error" if error and not may_raise else _fault(answer, result, feedback)
            )
            if fault:
                proof.problems.append(f"The {label} {fault}.\n{feedback}")
        proof.problems += _omissions(exercise, answers, proof.is_hands_on)
        return proof


def _fault(answer: Answer, result: Result, feedback: str) -> str:
    wanted = answer.score if answer.role == "wrong" else result.max_score
    if result.outcome is Outcome.UNJUDGED:
        return "could not be judged"
    if answer.role == "wrong" and result.outcome is Outcome.PASSED:
        return "passed"
    if result.score != wanted:
        return f"scored {result.score:g}, not {wanted:g}"
    # A tick's sentence is there for any answer, so it cannot be what names this mistake.
    said = " ".join(line for line in feedback.splitlines() if not line.startswith("✓"))
    if answer.says not in " ".join(said.split()):
        return f'got feedback without "{answer.says}"'
    return ""


def _omissions(exercise: Exercise, answers: list[Answer], is_hands_on: bool) -> list[str]:
    roles = [answer.role for answer in answers]
    needs = {
        "one solution": roles.count("solution") == 1,
        "a second right answer (also=), since it is hands-on": "also" in roles or not is_hands_on,
        "two wrong answers": roles.count("wrong") >= 2,
        "says= on each wrong answer": all(a.says for a in answers if a.role == "wrong"),
        "answers that differ": len({answer.code for answer in answers}) == len(answers),
        "two hints": len(exercise.hints) >= 2,
        "an explanation": bool(exercise.explanation),
    }
    return [f"It needs {need}." for need, is_met in needs.items() if not is_met]
