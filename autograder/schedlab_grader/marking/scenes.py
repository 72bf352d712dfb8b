"""The scenes and checks of one submission, whether a locked cell or the student's own asks."""

from collections import Counter
from contextlib import suppress

from schedlab.errors import ClusterError, InputError
from schedlab_grader.exercises.answers import record_answers
from schedlab_grader.exercises.attempt import Attempt
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.results import Effort, Finding, Outcome, Result
from schedlab_grader.marking.runtime import Runtime
from schedlab_grader.practice.grader_requests import MAX_REQUESTS

_CHECKED = "Only the result of the exercise's own check cell is marked."


class Scenes:
    """Sets and judges scenes. `exercise` is the one that is set up and not yet tested."""

    def __init__(self, runtime: Runtime, notes: list[str], advice: str) -> None:
        self._runtime, self._session = runtime, runtime.session
        self._notes, self._advice = notes, advice
        self._requests: Counter[str] = Counter()
        self.exercise: Exercise | None = None
        self.effort = Effort.NONE

    def begin(self, exercise: Exercise) -> Attempt:
        self._requests.clear()
        attempt = self._runtime.set_scene(exercise)
        self.exercise, self.effort = exercise, Effort.NONE
        return attempt

    def try_to_begin(self, exercise: Exercise) -> None:
        """Set the scene of an exercise that is given to everyone, even if that scene is broken.

        Its answer still has to run to its end, since a later one may use what it defines.
        """
        with suppress(Exception):
            self.begin(exercise)

    def end(self) -> Result:
        assert self._session.attempt and self.exercise
        result = self._judge(self._session.attempt, self.exercise)
        self.leave()
        return result

    def leave(self) -> None:
        self._session.close()
        self._requests.clear()
        self.exercise = None

    def serve(self, verb: str, key: str) -> str:
        """Do what `lab.setup` or `lab.check` would do to the cluster in a live notebook."""
        exercise = self._session.exercise(key)
        if verb == "setup":
            return self._start_over(exercise)
        self._requests["check"] += 1
        attempt = self._session.attempt
        if attempt and attempt.exercise.id == key and self._requests["check"] <= MAX_REQUESTS:
            attempt.judge()  # Later lines may count on its wait, or on its trial.
        return _CHECKED

    def _start_over(self, exercise: Exercise) -> str:
        self._requests["setup"] += 1
        if self._requests["setup"] > MAX_REQUESTS:
            limit = f"Marking runs lab.setup at most {MAX_REQUESTS} times in one exercise's cells"
            self._note(f"{limit}. The calls after that were refused.")
            raise InputError(f"{limit}. Remove the tries that you no longer need.")
        try:
            self._session.start(exercise.id)
        except (ClusterError, InputError) as error:
            self._requests["setup"] = MAX_REQUESTS  # Each further try could take minutes.
            cause = error.cause if isinstance(error, ClusterError) else str(error)
            self._note(f"A cell's own lab.setup failed. {cause}")
            raise InputError(cause) from error
        self.effort = Effort.NONE
        return f"The scene is set: {exercise.title}."

    def _judge(self, attempt: Attempt, exercise: Exercise) -> Result:
        if attempt.exercise is not exercise:
            finding = Finding(
                "own-scene",
                "The cluster should hold this exercise's scene",
                f'a cell ran lab.setup("{attempt.exercise.id}"), which replaced it',
            )
            return Result(exercise.id, Outcome.FAILED, 0, exercise.points, [finding])
        result = attempt.judge(effort=self.effort, advice=self._advice)
        if result.outcome is Outcome.UNJUDGED and exercise.trial and attempt.answers:
            # What defeats a reset, such as a cell's background job, goes with kernel and cluster.
            self._note("The prediction was tried on a new cluster, since its first trial failed.")
            self._runtime.replace_cluster()
            answers, attempt = attempt.answers, self.begin(exercise)
            record_answers(self._runtime.cluster, answers)
            result = attempt.judge(advice=self._advice)
        if attempt.check_error:
            self._note(f"The check could not read the answer, and gave 0. {attempt.check_error}")
        return result

    def _note(self, text: str) -> None:
        note = f"In {self.exercise.id}: {text}" if self.exercise else text
        if note not in self._notes:
            self._notes.append(note)
