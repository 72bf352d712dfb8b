"""Someone's way through a lab's exercises, on one cluster. It knows nothing of notebooks."""

import secrets
from collections.abc import Mapping

from schedlab.backends import lifecycle
from schedlab.errors import InputError
from schedlab.files import write_atomic
from schedlab.kube.cluster import Cluster
from schedlab.kube.connection import tell
from schedlab.wording import did_you_mean
from schedlab_grader.exercises.attempt import Attempt
from schedlab_grader.exercises.journal import Journal
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.results import Effort, Outcome, Result

NOT_SET = (
    "The cluster does not hold this exercise's scene: the cluster has restarted, the lab has "
    "changed, or another set-up cell or a reset has run since. Run this exercise's set-up cell, "
    "then your answer, then this check."
)
CANNOT_BE_UNDONE = "This cannot be undone, so this try cannot get full marks."
_TRY_AGAIN = "Run the set-up cell again. If that fails too, run `schedlab down` first."


class Session:
    """Sets and judges exercises. It marks its scene as its own, since a cluster may be shared."""

    def __init__(self, exercises: Mapping[str, Exercise], cluster: Cluster) -> None:
        self._exercises, self._cluster = exercises, cluster
        self._home = cluster.connection.home
        self.token = self._cluster_id = ""
        self.attempt: Attempt | None = None

    def exercise(self, key: str) -> Exercise:
        if key not in self._exercises:
            guess = did_you_mean(key, self._exercises)
            raise InputError(f'This lab has no exercise "{key}".{guess}')
        return self._exercises[key]

    def start(self, key: str) -> Attempt:
        """Bring the cluster to the lab's spec, reset it, and set the exercise's scene."""
        exercise = self.exercise(key)
        if not self._home.spec().serves(exercise.spec):
            lifecycle.up(self._home, exercise.spec, say=tell)
        attempt = self._take_up(Attempt(exercise, self._cluster), secrets.token_hex(8))
        self.claim_scene()
        return attempt

    def resume(self, key: str, token: str) -> Attempt | None:
        """Go on with a scene that another process has set, unless its journal has broken off."""
        exercise, journal = self.exercise(key), Journal(self._home, token)
        # A trial sets the scene anew, and needs no history.
        if not (exercise.trial or journal.is_being_written()):
            return None
        resumed = journal.scene(), journal.news
        return self._take_up(Attempt(exercise, self._cluster, resumed), token)

    def judge(self, key: str, *, effort: Effort = Effort.TRIED) -> Result:
        """Judge the exercise, or give no verdict if the cluster has lost the scene from `start`."""
        exercise, attempt = self.exercise(key), self.attempt
        if attempt and self.is_on(exercise):
            result = attempt.judge(effort=effort, advice=_TRY_AGAIN)
            if self._running_cluster() == self._cluster_id:
                self.claim_scene()  # A trial has set the scene again.
                return result
        return Result(key, Outcome.UNJUDGED, 0, exercise.points, notes=[NOT_SET])

    def is_on(self, exercise: Exercise) -> bool:
        return self.attempt is not None and self.attempt.exercise is exercise and self.holds_scene()

    def holds_scene(self) -> bool:
        return bool(self.attempt) and self._home.holds_scene(self.token)

    def was_reset(self) -> bool:
        """Whether the scene has been cleared, with no other scene or cluster in its place."""
        return (
            self.attempt is not None
            and self._running_cluster() == self._cluster_id
            and self._home.spec().serves(self.attempt.exercise.spec)
            and not self._home.scene_file.exists()
        )

    def claim_scene(self) -> None:
        write_atomic(self._home.scene_file, self.token)

    def close(self) -> None:
        if self.attempt:
            self.attempt.close()
        self.attempt = None

    def _take_up(self, attempt: Attempt, token: str) -> Attempt:
        self.close()
        self.attempt, self.token, self._cluster_id = attempt, token, self._running_cluster()
        return attempt

    def _running_cluster(self) -> str:
        return str(self._home.state().get("id"))
