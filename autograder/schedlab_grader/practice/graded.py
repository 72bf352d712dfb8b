"""`lab` inside a grader's kernel, which holds no checks: the grader's own process has them."""

from functools import cached_property
from typing import ClassVar

import schedlab
from schedlab.backends.access import restore_kubeconfig
from schedlab.errors import InputError
from schedlab.kube.cluster import Cluster
from schedlab.kube.tables import Done
from schedlab.ui.notebook import context
from schedlab_grader.exercises.answers import misplaced_quotes, record_answers
from schedlab_grader.practice.grader_requests import Serve


class GradedLab:
    # Set in a grader's kernel. A script that a cell starts has no way to ask.
    grader: ClassVar[Serve | None] = None

    @cached_property
    def _cluster(self) -> Cluster:
        return schedlab.connect()

    def setup(self, exercise: str) -> object:
        """Reset the cluster and set the exercise's scene."""
        if GradedLab.grader is None:
            return Done("The grader sets a scene only for the notebook's own cells.")
        said = GradedLab.grader("setup", exercise)
        restore_kubeconfig(context().home)
        return Done(said)

    def identify(self, student: object = "") -> Done:
        """In an exam, say whose paper this is."""
        return Done("Marking takes your id from your submission.")

    def answer(self, *unnamed: object, **values: object) -> Done:
        """Give a prediction or a diagnosis, under the names that the task asks for."""
        if unnamed:
            raise InputError("Name each answer as the task does, like this: lab.answer(NAME=...).")
        answers = record_answers(self._cluster, values)
        lines = [f"Noted: {key} = {answers[key]!r}" for key in values if values[key] is not ...]
        lines += [f"Replace the ... after {key}=" for key in values if values[key] is ...]
        lines += misplaced_quotes({key: answers[key] for key in values if values[key] is not ...})
        return Done("\n".join(lines))

    def check(self, exercise: str) -> object:
        """Judge the cluster against the exercise's task."""
        if GradedLab.grader is None:
            return Done("The grader runs each check itself, at its test cell.")
        return Done(GradedLab.grader("check", exercise))

    def experiment(self) -> object:
        """Show the lab's own controls to play with."""
        return Done("The experiment is interactive, and is not marked.")

    def progress(self) -> None:
        """Show which exercises are passed, failed and untried."""
