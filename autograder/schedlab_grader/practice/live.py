"""`lab` in a student's own kernel, where scenes and checks run at once."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from IPython.display import display
from nbformat import NotebookNode

from schedlab.backends.home import Home
from schedlab.backends.spec import ClusterSpec
from schedlab.errors import SchedlabError
from schedlab.files import write_atomic
from schedlab.kube.tables import Done
from schedlab.rules.snapshot import Snapshot
from schedlab.ui.banner import read_banner, show_banner
from schedlab.ui.board import dock_boards, ensure_board
from schedlab.ui.notebook import (
    bring_up,
    current_shell,
    is_run_by_nbgrader,
    is_validating,
    on_event,
    running_cell,
    session_notebook,
)
from schedlab_grader.exercises.banners import result_banner, scene_banner
from schedlab_grader.exercises.journal import Journal
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.results import Outcome, Result
from schedlab_grader.exercises.session import CANNOT_BE_UNDONE, Session
from schedlab_grader.exercises.views import Shown, notice_bundle, result_bundle, scene_bundle
from schedlab_grader.notebooks.scheme import GIVEN, Worth, given_result, scheme_for
from schedlab_grader.practice.failed_commands import FailedCommands
from schedlab_grader.practice.graded import GradedLab
from schedlab_grader.practice.names import provide_names
from schedlab_grader.practice.own_notebook import OwnNotebook
from schedlab_grader.practice.progress.points import Points
from schedlab_grader.practice.watcher import Watcher
from schedlab_grader.practice.watcher.runs import Runs

_WAS_RESET = "Your cell reset the cluster, which also removed the scene. Start over with lab.setup."
_SET_UP_AGAIN = "Run the set-up cell again, and then your answer."
_START_OVER = f"{CANNOT_BE_UNDONE} {_SET_UP_AGAIN}"
_DROPPED = "Your notebook does not ask this exercise, so its points do not count."


class NoMarks(SchedlabError):
    """A failed check under Validate, which shows a test cell's error but not its value."""


class LiveLab(GradedLab, ABC):
    # The kernel's variables outlast the opening of another lab, so what is known of them does.
    _runs = Runs()
    # A digest of the lab's files. Another edition may have set another scene.
    edition = ""

    def __init__(
        self, home: Home, own: OwnNotebook, released: NotebookNode, title: str, spec: ClusterSpec
    ) -> None:
        self._home, self._title, self._spec = home, title, spec
        self.name, self._own_notebook = own.lab, own
        self._held_the_scene = self._was_reset = False
        self._watcher = Watcher(own.path, released, LiveLab._runs, home)
        self._memory_file = home.run / "cells.pickle"
        self._points = Points(own)
        self._commands = FailedCommands(home)
        dock_boards()
        if shell := current_shell():
            self._commands.watch(shell)
            on_event(shell, "pre_run_cell", self._cell_starts)
            on_event(shell, "post_run_cell", self._cell_ends)
        if cell := running_cell():
            self._cell_starts(cell)

    @property
    @abstractmethod
    def _exercises(self) -> Mapping[str, Exercise]: ...

    def resize_cluster(self) -> None:
        if not self._home.spec().serves(self._spec):
            bring_up(self._home, self._spec)

    def prepare_kernel(self) -> None:
        """Make up for the first cell, if it has not run."""
        if shell := current_shell():
            provide_names(shell.user_ns, self._cluster, lab=self)
            if session_notebook() and not is_run_by_nbgrader():
                ensure_board(self._cluster)

    @cached_property
    def _session(self) -> Session:
        """The session, made on first use since a script may yet choose a backend."""
        return Session(self._exercises, self._cluster)

    def resume(self) -> None:
        """Go on with the attempt that the cluster holds, if another kernel began it in this lab."""
        if not self._home.is_running() or self._under_way():
            return
        # Whatever is wrong with the file, the check will ask for a new set-up.
        with suppress(Exception):
            token, owner, key, memory = pickle.loads(self._memory_file.read_bytes())
            is_ours = self._home.holds_scene(token) and owner == self._owner()
            if is_ours and (attempt := self._session.resume(key, token)):
                self._watcher.resume(attempt, memory)
                self._held_the_scene, self._was_reset = True, False

    def _remember(self) -> None:
        """Leave the next kernel what the journal cannot know: which cell did what."""
        if (key := self._under_way()) and not is_run_by_nbgrader():
            kept = self._session.token, self._owner(), key, self._watcher.memory()
            with suppress(OSError):  # The cluster has just gone.
                write_atomic(self._memory_file, pickle.dumps(kept))

    def _owner(self) -> str:
        return self.edition

    def _under_way(self) -> str:
        """Return the id of the exercise whose scene this kernel holds, if any."""
        attempt = self._session.attempt if self._watcher.is_watching else None
        key = attempt.exercise.id if attempt else ""
        return key if key and self._session.is_on(self._exercises[key]) else ""

    def close(self) -> None:
        """Stop following the current exercise."""
        if self._watcher.is_watching:
            self._session.close()
        self._watcher.stop()
        self._held_the_scene = False

    def setup(self, exercise: str) -> Shown:
        chosen = self._session.exercise(exercise)
        self.close()
        if self._is_given(chosen):
            # It needs no answer, and its scene may be the very thing that is broken.
            self.prepare_kernel()
            return Shown(notice_bundle(GIVEN, ["Go on to the next one."], is_warning=False))
        attempt = self._session.start(exercise)
        self._watcher.watch(attempt)
        self._held_the_scene, self._was_reset = True, False
        show_banner(self._home, scene_banner(self._title, self._heading(chosen)))
        if not is_run_by_nbgrader():
            Journal(self._home, self._session.token).start(attempt.before)
        self._remember()
        self.prepare_kernel()
        return self._scene_view(chosen, attempt.before)

    def _scene_view(self, exercise: Exercise, scene: Snapshot) -> Shown:
        return Shown(scene_bundle(exercise, scene))

    def answer(self, *unnamed: object, **values: object) -> Done:
        noted = super().answer(*unnamed, **values)
        self._watcher.answered(name for name, value in values.items() if value is not ...)
        return noted

    def check(self, exercise: str) -> Shown | None:
        chosen = self._session.exercise(exercise)
        worth, saved = self._scheme().get(chosen.id), dict[str, object]()
        if worth and worth.is_given:
            result = given_result(chosen.id)
        else:
            result = self._judge(chosen)
            if result.outcome in (Outcome.PASSED, Outcome.FAILED):
                self._points.earn(result)
                # So that points go with a notebook that is copied to another machine.
                saved["schedlab"] = {"score": result.score, "out_of": result.max_score}
        result = worth.weigh(result) if worth else replace(result, notes=[*result.notes, _DROPPED])
        if result.outcome is not Outcome.UNJUDGED or not self._board_is_on_another(chosen):
            banner = result_banner(self._title, self._heading(chosen), result)
            show_banner(self._home, banner)
        # Outside Validate, nbgrader would take an error for 0, and lose the partial credit.
        is_short = result.score < result.max_score if is_validating() else not result.score
        if is_run_by_nbgrader() and is_short:
            raise NoMarks(result.text())
        # Validate takes no value for full marks, and shows nothing of a cell that passes.
        return None if is_validating() else Shown(result_bundle(chosen, result), saved)

    def progress(self) -> None:
        self._points.show(self._exercises)

    def _scheme(self) -> dict[str, Worth]:
        return scheme_for(self._exercises, self._own_notebook.read())

    def _is_given(self, exercise: Exercise) -> bool:
        worth = self._scheme().get(exercise.id)
        return worth is not None and worth.is_given

    def _heading(self, exercise: Exercise) -> str:
        return f"Exercise {list(self._exercises).index(exercise.id) + 1}: {exercise.title}"

    def _board_is_on_another(self, exercise: Exercise) -> bool:
        banner = read_banner(self._home)
        return (banner.lab, banner.title) not in (("", ""), (self._title, self._heading(exercise)))

    def _catch_up(self) -> None:
        self._watcher.catch_up()
        has_reset = self._held_the_scene and self._session.was_reset()
        # To marking, a reset in an answer is one more thing that the answer does.
        if has_reset and self._watcher.cell_is_part_of_the_answer():
            self._was_reset = True
            self._session.claim_scene()

    def _judge(self, exercise: Exercise) -> Result:
        self._catch_up()
        self.resume()
        result = self._session.judge(exercise.id, effort=self._watcher.effort)
        notes = [*result.notes, *self._watcher.warnings(result)]
        if self._was_reset and result.outcome is Outcome.FAILED and not exercise.trial:
            notes = [_WAS_RESET]
        elif result.must_start_over:
            notes = [_START_OVER]
        return replace(result, notes=notes)

    def _cell_starts(self, info: Any) -> None:
        self._held_the_scene = bool(self._under_way())
        self._watcher.cell_starts(info)
        self._remember()

    def _cell_ends(self, result: Any) -> None:
        self._catch_up()
        self._note_the_place()
        self._watcher.runs.finish()
        self._remember()
        self._point_out_a_repeat(result)

    def _note_the_place(self) -> None:
        """Only the student's own code says where they are, since Run All sets every scene."""
        key, watcher = self._under_way(), self._watcher
        if key and watcher.cell_has_code_of_its_own and watcher.cell_is_part_of_the_answer():
            self._points.visit(key)

    def _point_out_a_repeat(self, result: Any) -> None:
        value = result.result if isinstance(result.result, Done) else ""
        said = f"{self._commands.take_printed()}\n{result.error_in_exec or value}"
        if self._held_the_scene and (step := self._watcher.repeated_step(said)):
            headline = f"Since the set-up, you have already {step}."
            advice = f"That is the cause. Follow no other advice above. {_SET_UP_AGAIN}"
            display(Shown(notice_bundle(headline, [advice], is_warning=True)))
