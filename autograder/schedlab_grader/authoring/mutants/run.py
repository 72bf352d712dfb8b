"""Carries mutants out on the real cluster, and sees what the check makes of each."""

from dataclasses import dataclass, replace
from enum import StrEnum
from fnmatch import fnmatchcase

from schedlab.errors import InputError
from schedlab_grader.authoring.mutants.solutions import Mutant
from schedlab_grader.authoring.mutants.writing import carry_out
from schedlab_grader.authoring.runner import Run, Runner, judge_for_author
from schedlab_grader.exercises.attempt import Attempt
from schedlab_grader.exercises.intent import Intent
from schedlab_grader.exercises.results import Outcome, Result
from schedlab_grader.notebooks.source import Variant


class Verdict(StrEnum):
    CAUGHT = "caught"
    # It scores full, and answers.md lists it as a right answer.
    RIGHT = "right"
    SURVIVED = "survived"
    # answers.md lists it as right, and it does not score full.
    REJECTED = "rejected"
    # Kubernetes refuses it, or it deletes a pod that has left. No student could hand it in.
    INVALID = "invalid"
    UNJUDGED = "unjudged"


@dataclass(frozen=True)
class MutantResult:
    name: str
    verdict: Verdict
    feedback: str

    @property
    def problem(self) -> str:
        advice = {
            Verdict.SURVIVED: "scores full. Fix the check, or list it in answers.md as right.",
            Verdict.REJECTED: f"is listed as right, but does not score full.\n{self.feedback}",
            Verdict.UNJUDGED: f"could not be judged.\n{self.feedback}",
        }.get(self.verdict)
        return f"The mutant `{self.name}` {advice}" if advice else ""


class MutationRun:
    """Tries mutants. Each is built on a new scene, so the right answer never exists beside it.

    Where the way matters and not only the outcome, as in a drain, that cannot score full even
    with no mistake. The solution's own code then runs first, and the mistake is made after it.
    """

    def __init__(self, runner: Runner, variant: Variant, solution: Run) -> None:
        self._runner, self._exercise, self._code = runner, variant.exercise, variant.solution
        self._scene, self._solved = solution.scene, solution.outcome
        self._listed = variant.right_mutants
        self._needs_code = False

    def is_faithful(self) -> bool:
        """Whether the outcome scores full with no mistake. If not, no mutant proves anything."""
        for needs_code in (False, True):
            self._needs_code = needs_code
            try:
                if self._judge(Mutant("", self._solved)).outcome is Outcome.PASSED:
                    return True
            except InputError:
                continue
        return False

    def try_mutant(self, mutant: Mutant) -> MutantResult:
        is_listed = any(fnmatchcase(mutant.name, pattern) for pattern in self._listed)
        try:
            result = self._judge(mutant)
        except InputError as error:
            return MutantResult(mutant.name, Verdict.INVALID, str(error))
        if result.outcome is Outcome.UNJUDGED:
            verdict = Verdict.UNJUDGED
        elif result.outcome is Outcome.PASSED:
            verdict = Verdict.RIGHT if is_listed else Verdict.SURVIVED
        else:
            verdict = Verdict.REJECTED if is_listed else Verdict.CAUGHT
        return MutantResult(mutant.name, verdict, result.text())

    def _judge(self, mutant: Mutant) -> Result:
        cluster = self._runner.cluster
        with Attempt(self._exercise, cluster) as attempt:
            reached = self._scene
            if self._needs_code:
                self._runner.answer(self._exercise, self._code)
                # Its objects are written again, so that the control is disturbed as a mutant is.
                reached = self._solved if mutant.comes_after else self._with_objects_unwritten()
                cluster.wait()
            elif mutant.comes_after:
                carry_out(cluster, reached, self._solved)
                reached = self._solved
                cluster.wait()
            carry_out(cluster, reached, mutant.state)
            return judge_for_author(attempt)

    def _with_objects_unwritten(self) -> Intent:
        """The solved state, with its own objects marked so that `carry_out` writes them again."""
        objects = {
            key: obj if obj == self._scene.objects.get(key) else obj | {"status": {}}
            for key, obj in self._solved.objects.items()
        }
        return replace(self._solved, objects=objects)
