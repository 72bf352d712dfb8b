"""One attempt at an exercise: set its scene, let the student act, then judge the cluster.

The live notebook, the grader and the proof all go through here, so they cannot disagree.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

from schedlab.api import Refused, Unreachable
from schedlab.errors import ClusterError, InputError, SchedlabError
from schedlab.kube.cluster import Cluster
from schedlab.kube.reset import reset
from schedlab.kube.settle import settle
from schedlab.kube.snapshots import with_others
from schedlab.rules.objects import name_of, namespace_of
from schedlab.rules.snapshot import Snapshot
from schedlab.wording import some
from schedlab_grader.exercises.answers import misplaced_quotes, read_answers, record_answers
from schedlab_grader.exercises.expect import Expect
from schedlab_grader.exercises.expect.history import History, News
from schedlab_grader.exercises.health import altered_api_rules, responds_to_a_pod
from schedlab_grader.exercises.intent import Answer, differences, intent_of
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.namespaces import misplaced
from schedlab_grader.exercises.results import Effort, Finding, Outcome, Result
from schedlab_grader.exercises.scoring import LookAhead, Scorecard, Unmet

SETTLE_SECONDS = 60
TEST_POD_SECONDS = 15
# An eviction timer up to this long is waited for. A longer one counts as "not yet".
TIMER_SECONDS = 15
UNANSWERED = "Write your answer in the answer cell, run it, and then check again."
_ONLY_LOOKED = (
    "So far nothing has changed, and no answer has been given. Write yours in the answer cell, "
    "run it, and then check again. If you have, read what the cell printed."
)
_NO_CHANGE = "Nothing has changed since the set-up. Read what your answer cell printed."
_ONLY_THE_TASK = "Change only what the task asks for."
# What sound code raises when an object or an answer is missing, or has an odd shape.
_BAD_DATA = (LookupError, StopIteration, TypeError, ValueError, AttributeError, InputError)


def _namesakes(scene: Snapshot, now: Snapshot) -> list[str]:
    """Point out a pod that was made where a workload of its name was to be changed."""
    return [
        f"You made a separate pod called {name}, which does not change the {one['kind']} {name}. "
        f"To remove that pod: `kubectl delete pod {name} -n {namespace_of(one)}`."
        for one in scene.workloads
        for name in [name_of(one)]
        if now.pod(name, namespace_of(one)) and not scene.pod(name, namespace_of(one))
    ]


class Attempt:
    """One try at an exercise. Making it resets the cluster and sets the scene, or raises.

    With `resumed`, another process has set the scene, and has kept its snapshot and history.

    After `judge`, `answers` holds the predictions that it read, and `check_error` names the
    exception if the answer scored 0 because the check could not read it.
    """

    def __init__(
        self, exercise: Exercise, cluster: Cluster, resumed: tuple[Snapshot, News] | None = None
    ) -> None:
        self.exercise, self._cluster = exercise, cluster
        self._connection = cluster.connection
        self.answers: dict[str, Any] = {}
        self.check_error = ""
        if resumed:
            self.before, news = resumed
            self._history = History(self._connection.passive_api, self.before, news)
        else:
            self._set_scene()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._history.close()

    def judge(self, *, effort: Effort = Effort.TRIED, advice: str = "") -> Result:
        """Run the check, and never raise. `advice` is the next step if the cluster has failed."""
        self.check_error = ""
        try:
            return self._judge(effort)
        except ClusterError as error:
            return self._result(Outcome.UNJUDGED, notes=[f"{error.cause} {advice}".strip()])
        except SchedlabError as error:
            return self._result(Outcome.UNJUDGED, notes=[str(error)])
        except Exception as error:
            note = f"The check itself failed, which is the lab's fault: {error!r}"
            return self._result(Outcome.UNJUDGED, notes=[note])

    def is_as_set(self, now: Snapshot | None = None) -> bool:
        """Whether the cluster is just as the scene left it, apart from any answers."""
        now = now or with_others(self._connection, self._cluster.snapshot())
        same_pods = [pod["spec"] for pod in now.pods] == [pod["spec"] for pod in self.before.pods]
        changes = differences(intent_of(self.before), intent_of(now))
        return same_pods and all(isinstance(item, Answer) for item in changes)

    def _result(self, outcome: Outcome, score: float = 0, **details: Any) -> Result:
        return Result(self.exercise.id, outcome, score, self.exercise.points, **details)

    def _failure(self, finding: Finding) -> Result:
        return self._result(Outcome.FAILED, findings=[finding], notes=[_ONLY_THE_TASK])

    def _set_scene(self) -> None:
        reset(self._connection)
        try:
            self.exercise.scene(self._cluster)
        except ClusterError:
            raise
        except Exception as error:
            raise ClusterError(f"The scene of {self.exercise.id} failed: {error}") from error
        scene, unfinished = settle(self._connection, SETTLE_SECONDS)
        if unfinished:
            raise ClusterError(f"The scene of {self.exercise.id} did not settle: {unfinished}.")
        self.before = with_others(self._connection, scene)
        self._history = History(self._connection.passive_api, self.before)

    def _judge(self, effort: Effort) -> Result:
        try:
            self.answers = read_answers(self._cluster)
            if effort is Effort.NONE or (self.exercise.trial and not self.answers):
                return self._result(Outcome.UNANSWERED, notes=[UNANSWERED])
            if self.exercise.trial:
                # A prediction is about the scene, so nothing that was done since may remain.
                self.close()
                self._set_scene()
                record_answers(self._cluster, self.answers)
                self.exercise.trial(self._cluster)
            return self._check(effort)
        except Unreachable:
            raise
        except (ClusterError, Refused) as error:
            if not (altered := altered_api_rules(self._connection)):
                raise
            found = f"it does not since your answer changed {some(altered, 3)}"
            why = error.cause if isinstance(error, ClusterError) else str(error)
            expected = "The cluster should still work"
            return self._failure(Finding("cluster-works", expected, found, why, is_final=True))

    def _settled(self) -> Snapshot:
        now, unfinished = settle(self._connection, SETTLE_SECONDS, TIMER_SECONDS)
        if not unfinished:
            return now
        # Either the answer keeps the cluster busy for ever, or the cluster is broken.
        if not responds_to_a_pod(self._connection, TEST_POD_SECONDS):
            raise ClusterError(f"The cluster is not working: {unfinished}.")
        return self._cluster.snapshot()

    def _check(self, effort: Effort) -> Result:
        card, points = Scorecard(), self.exercise.points
        try:
            now = with_others(self._connection, self._settled())
            ran_to_its_end = self._run_check(card, now, self.answers)
        except (*_BAD_DATA, ZeroDivisionError) as error:
            if not self._comes_from_the_answer(error):
                raise
            self.check_error = f"{type(error).__name__}: {error}"[:300]
            finding = Finding(
                "readable",
                "The check should find what the task is about",
                "something that it reads is missing, or is not of the form that the task asks for",
                f"It stopped at {self.check_error}",
            )
            return self._failure(finding)
        score = card.score(points) if ran_to_its_end else 0
        outcome = Outcome.PASSED if score == points else Outcome.FAILED
        notes = misplaced_quotes(self.answers) if outcome is Outcome.FAILED else []
        if not score and not self.answers and self.is_as_set(now):
            if effort is Effort.LOOKED:
                return self._result(Outcome.UNANSWERED, notes=[_ONLY_LOOKED])
            notes.append(_NO_CHANGE)
        findings, namespace = card.findings, self.exercise.namespace
        if outcome is Outcome.FAILED:
            findings = self._with_hidden_final(findings, now)
            notes += _namesakes(self.before, now)
        if outcome is Outcome.FAILED and namespace != "default":
            drawn = list((self.exercise.values or {}).values())
            # The other mistakes may only follow from this one.
            if strays := misplaced(namespace, drawn, self.before, now):
                findings = [*strays, *(one for one in findings if one.is_final)]
        if any(one.is_final for one in findings):
            # To say how the rest could be mended would invite the student to go on.
            findings, notes = [f if f.is_final else replace(f, why="") for f in findings], []
        return self._result(outcome, score, findings=findings, notes=notes, snapshot=now)

    def _with_hidden_final(self, findings: list[Finding], now: Snapshot) -> list[Finding]:
        """A check stops at a failure, which may stand before one that cannot be mended."""
        if self.exercise.trial or any(one.is_final for one in findings):
            return findings
        card = LookAhead()
        with suppress(Exception):  # The score is settled, whatever the check trips over now.
            self._run_check(card, now, self.answers)
        return card.added_to(findings)

    def _run_check(self, card: Scorecard, now: Snapshot, answers: dict[str, Any]) -> bool:
        namespace = self.exercise.namespace
        try:
            self.exercise.check(
                Expect(card, self._cluster, self._history, self.before, now, answers, namespace)
            )
        except Unmet:
            return False
        return True

    def _comes_from_the_answer(self, error: Exception) -> bool:
        """Whether the check runs well once the student's changes or predictions are left out."""
        now = with_others(self._connection, self._cluster.snapshot())
        scene = now if self.exercise.trial else self.before
        if not self.exercise.trial:
            if isinstance(error, InputError):  # It asked the cluster itself, not a snapshot.
                return not self.is_as_set(now)
            if self._can_read(scene, self.answers):
                return True
        return bool(self.answers) and isinstance(error, _BAD_DATA) and self._can_read(scene, {})

    def _can_read(self, now: Snapshot, answers: dict[str, Any]) -> bool:
        try:
            self._run_check(Scorecard(), now, answers)
        except (*_BAD_DATA, ZeroDivisionError):
            return False
        return True
