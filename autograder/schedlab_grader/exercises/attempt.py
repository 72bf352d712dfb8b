"""One go at an exercise: set its scene, let the student act, then judge the cluster.

The live notebook, the grader and the proof all go through here, so they cannot disagree.
"""

from contextlib import suppress
from types import TracebackType
from typing import Any, Self

from schedlab.api import Refused, paths
from schedlab.errors import ClusterError, SchedlabError
from schedlab.kube.cluster import Cluster
from schedlab.kube.reset import reset
from schedlab.kube.settle import settle
from schedlab.kube.templates import workload
from schedlab.polling import poll
from schedlab.rules.layout import PAUSE_IMAGE
from schedlab.rules.objects import is_ready
from schedlab.rules.snapshot import Snapshot
from schedlab_grader.exercises.answers import read_answers, record_answers
from schedlab_grader.exercises.expect import Expect
from schedlab_grader.exercises.history import History
from schedlab_grader.exercises.intent import intent
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.results import Outcome, Result
from schedlab_grader.exercises.scoring import Scorecard, Unmet

SETTLE_SECONDS = 60
# An eviction timer up to this long is waited for. A longer one counts as "not yet".
TIMER_SECONDS = 15
_UNANSWERED = "Write your answer in the answer cell, run it, and then check again."
_NO_CHANGE = "Nothing has changed since the set-up. Read what your answer cell printed."


class Attempt:
    """Making one resets the cluster and sets the scene, or raises ClusterError."""

    def __init__(self, exercise: Exercise, cluster: Cluster) -> None:
        self.exercise, self._cluster = exercise, cluster
        self._set_scene()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        self.close()

    def close(self) -> None:
        self._history.close()

    def judge(self, *, untouched: bool = False) -> Result:
        """Never raises. `untouched` says that the student has run nothing of their own."""
        try:
            answers = read_answers(self._cluster)
            if untouched or (self.exercise.trial and not answers):
                return self._result(Outcome.UNANSWERED, notes=[_UNANSWERED])
            if self.exercise.trial:
                self._run_trial(answers)
            return self._check(self._settled(), answers)
        except SchedlabError as error:
            return self._result(Outcome.UNJUDGED, notes=[str(error)])
        except Exception as error:
            note = f"The check itself failed, which is the lab's fault: {error!r}"
            return self._result(Outcome.UNJUDGED, notes=[note])

    def is_as_set(self, now: Snapshot) -> bool:
        """Whether the cluster is just as the scene left it."""
        same_pods = [pod["spec"] for pod in now.pods] == [pod["spec"] for pod in self.before.pods]
        return same_pods and intent(now) == intent(self.before)

    def _result(self, outcome: Outcome, score: float = 0, **details: Any) -> Result:
        return Result(self.exercise.id, outcome, score, self.exercise.points, **details)

    def _set_scene(self) -> None:
        reset(self._cluster._api, self._cluster._home, for_a_scene=True)
        try:
            self.exercise.scene(self._cluster)
        except ClusterError:
            raise
        except Exception as error:
            raise ClusterError(f"The scene of {self.exercise.id} failed: {error}") from error
        self.before, unfinished = settle(self._cluster._api, SETTLE_SECONDS)
        if unfinished:
            raise ClusterError(f"The scene of {self.exercise.id} did not settle: {unfinished}.")
        self._history = History(self._cluster._passive_api, self.before)
        self._tried = False

    def _run_trial(self, answers: dict[str, Any]) -> None:
        """A prediction is about the scene, so whatever has been done to it is undone first."""
        if self._tried or not self.is_as_set(self._cluster.snapshot()):
            self.close()
            self._set_scene()
            record_answers(self._cluster, answers)
        self._tried = True
        assert self.exercise.trial is not None
        self.exercise.trial(self._cluster)

    def _settled(self) -> Snapshot:
        now, unfinished = settle(self._cluster._api, SETTLE_SECONDS, TIMER_SECONDS)
        if not unfinished:
            return now
        # Either the answer keeps the cluster busy for ever, or the cluster is broken.
        if not self._can_run_a_pod():
            raise ClusterError(f"The cluster is not working: {unfinished}. Run `schedlab reset`.")
        return self._cluster.snapshot()

    def _can_run_a_pod(self) -> bool:
        api, everywhere = self._cluster._api, [{"operator": "Exists"}]
        canary = workload("schedlab-canary", PAUSE_IMAGE, tolerations=everywhere)
        with suppress(Refused):
            path = paths.of(api.post(paths.within(paths.PODS, "kube-system"), canary))
            try:
                return poll(lambda: is_ready(api.get(path)), SETTLE_SECONDS / 4)
            finally:
                api.delete(path, {"gracePeriodSeconds": 0})
        return True  # Only something that the student made would refuse it.

    def _check(self, now: Snapshot, answers: dict[str, Any]) -> Result:
        card, points = Scorecard(), self.exercise.points
        try:
            self.exercise.check(
                Expect(card, self._cluster, self._history, self.before, now, answers)
            )
            score = card.score(points)
        except Unmet:
            score = 0
        outcome = Outcome.PASSED if score == points else Outcome.FAILED
        notes = [_NO_CHANGE] if not score and not answers and self.is_as_set(now) else []
        return self._result(outcome, score, findings=card.findings, notes=notes, snapshot=now)
