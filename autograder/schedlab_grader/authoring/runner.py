"""Runs a lab's answers in an IPython shell in this process, so use it in a process of its own."""

from dataclasses import dataclass, replace
from subprocess import CalledProcessError
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config

from schedlab.errors import ClusterError
from schedlab.files import read_json
from schedlab.kube.cluster import Cluster
from schedlab.rules.objects import is_terminating
from schedlab.rules.snapshot import Snapshot
from schedlab_grader.exercises.answers import read_answers
from schedlab_grader.exercises.attempt import Attempt
from schedlab_grader.exercises.expect import Expect
from schedlab_grader.exercises.intent import Intent, Key, intent_of
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.results import Outcome, Result
from schedlab_grader.notebooks.build import build_notebook, opening_code
from schedlab_grader.notebooks.cells import Notebook
from schedlab_grader.notebooks.source import LabSource


@dataclass(frozen=True)
class Run:
    result: Result
    # What the cells raised.
    error: str
    is_hands_on: bool
    scene: Intent
    # What the answer left. It is recorded only for a solution.
    outcome: Intent


def own_intent(cluster: Cluster, now: Snapshot, scene: Snapshot | None = None) -> Intent:
    """Return the intent with only the objects that a scene or an answer made, and still has."""
    baseline = read_json(cluster.connection.home.baseline_file).values()
    built_in = {Key.of(obj) for objects in baseline for obj in objects}
    whole = intent_of(now, scene)
    objects = {
        key: whole.objects[key]
        for key, stamp in whole.stamps.items()
        if not (key in built_in or stamp.is_terminating or stamp.is_kubernetes_own)
    }
    return replace(whole, objects=objects)


def judge_for_author(attempt: Attempt) -> Result:
    """Judge the attempt, but call it unjudged if the check raised. A student would get 0."""
    result = attempt.judge()
    return replace(result, outcome=Outcome.UNJUDGED) if attempt.check_error else result


class Runner:
    def __init__(self, lab: LabSource, cluster: Cluster) -> None:
        self.lab, self.cluster = lab, cluster
        self._cells = Notebook(build_notebook(lab)).cells
        config = Config({"HistoryManager": {"enabled": False}})
        ipython_dir = str(cluster.kubeconfig.parent)
        self._shell: Any = InteractiveShell.instance(config=config, ipython_dir=ipython_dir)
        if error := self._run_cell(opening_code(lab.name, lab.spec)):
            raise ClusterError(f"The lab's first cell failed: {error}")
        self._fresh = dict(self._shell.user_ns)

    def run(self, exercise: Exercise, code: str, *, is_solution: bool = False) -> Run:
        """Set the scene, give this answer, and judge it."""
        seen: list[Intent] = []

        def check(expect: Expect) -> None:
            if is_solution:
                seen.append(self._outcome(expect))
            exercise.check(expect)

        with Attempt(replace(exercise, check=check), self.cluster) as attempt:
            scene = own_intent(self.cluster, attempt.before)
            error = self.answer(exercise, code)
            answers = read_answers(self.cluster)
            is_hands_on = not answers or not attempt.is_as_set()
            result = judge_for_author(attempt)
        outcome = seen[-1] if seen and is_hands_on else replace(scene, answers=answers)
        return Run(result, error, is_hands_on, scene, outcome)

    def answer(self, exercise: Exercise, code: str) -> str:
        """Run the cells from just after the set-up to the answer. Returns their errors."""
        steps = [(cell.role, cell.exercise) for cell in self._cells]
        start, end = (steps.index((role, exercise.id)) for role in ("setup", "answer"))
        given = [c.source for c in self._cells[start + 1 : end] if c.is_code]
        # Only the first cell's names: an exercise may not lean on an earlier one.
        self._shell.user_ns.clear()
        self._shell.user_ns.update(self._fresh)
        errors = [self._run_cell(cell) for cell in (*given, code)]
        return "\n".join(filter(None, errors))

    def _outcome(self, expect: Expect) -> Intent:
        """Return what the answer asked for, with the pods that Kubernetes has since removed."""
        removed = [pod for pod, cause in expect.departures() if cause in ("taint", "preemption")]
        alive = [
            pod | {"metadata": pod["metadata"] | {"deletionTimestamp": None}} for pod in removed
        ]
        pods = [*alive, *(pod for pod in expect.now.pods if not is_terminating(pod))]
        return own_intent(self.cluster, expect.now.changed(pods=pods), expect.before)

    def _run_cell(self, code: str) -> str:
        with capture_output() as printed:
            outcome = self._shell.run_cell(code)
        error = outcome.error_before_exec or outcome.error_in_exec
        if isinstance(error, CalledProcessError) and code.startswith("%%"):
            return f"The script failed. {printed.stderr[-500:].strip()}"
        return f"{type(error).__name__}: {error}" if error else ""
