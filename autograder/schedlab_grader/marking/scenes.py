"""The scenes and checks of one submission, whether a locked cell or the student's own asks."""

from collections import Counter
from collections.abc import Mapping

from schedlab.errors import ClusterError, InputError
from schedlab.wording import did_you_mean
from schedlab_grader.exercises.answers import record_answers
from schedlab_grader.exercises.attempt import Attempt
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.results import Finding, Outcome, Result
from schedlab_grader.marking.runtime import Runtime
from schedlab_grader.practice.grader_requests import MAX_REQUESTS

_CHECKED = "Only the result of the exercise's own check cell is marked."


class Scenes:
    """`exercise` is the one whose set-up cell has run and whose test cell has not."""

    def __init__(
        self, exercises: Mapping[str, Exercise], runtime: Runtime, notes: list[str], advice: str
    ) -> None:
        self._exercises, self._runtime, self._notes, self._advice = (
            exercises,
            runtime,
            notes,
            advice,
        )
        self._attempt: Attempt | None = None
        self._requests: Counter[str] = Counter()
        self.exercise: Exercise | None = None
        self.is_untouched = True

    def close(self) -> None:
        if self._attempt:
            self._attempt.close()
        self._attempt = None

    def begin(self, exercise: Exercise) -> Attempt:
        self.close()
        self._requests.clear()
        self._attempt = self._runtime.set_scene(exercise)
        self.exercise, self.is_untouched = exercise, True
        return self._attempt

    def end(self) -> Result:
        assert self._attempt and self.exercise
        result = self._judge(self._attempt, self.exercise)
        self.close()
        self._requests.clear()
        self.exercise = None
        return result

    def serve(self, verb: str, key: str) -> str:
        """Do what `lab.setup` or `lab.check` would do to the cluster in a live notebook."""
        if key not in self._exercises:
            guess = did_you_mean(key, self._exercises)
            raise InputError(f'This lab has no exercise "{key}".{guess}')
        if verb == "setup":
            return self._start_over(self._exercises[key])
        self._requests["check"] += 1
        attempt = self._attempt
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
            attempt = Attempt(exercise, self._runtime.cluster)
        except (ClusterError, InputError) as error:
            self._requests["setup"] = MAX_REQUESTS  # Each further try could take minutes.
            cause = error.cause if isinstance(error, ClusterError) else str(error)
            self._note(f"A cell's own lab.setup failed. {cause}")
            raise InputError(cause) from error
        self.close()
        self._attempt, self.is_untouched = attempt, True
        return f"The scene is set: {exercise.title}."

    def _judge(self, attempt: Attempt, exercise: Exercise) -> Result:
        if attempt.exercise is not exercise:
            finding = Finding(
                "The cluster should hold this exercise's scene",
                f'a cell ran lab.setup("{attempt.exercise.id}"), which replaced it',
            )
            return Result(exercise.id, Outcome.FAILED, 0, exercise.points, [finding])
        result = attempt.judge(untouched=self.is_untouched, advice=self._advice)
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
