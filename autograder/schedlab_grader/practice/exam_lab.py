"""`lab` in an exam's notebook. Its tasks and scenes come from the student's paper."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from textwrap import fill, shorten
from typing import Any

from IPython.display import display

from schedlab.backends.home import Home
from schedlab.backends.spec import ClusterSpec
from schedlab.errors import InputError
from schedlab.kube.tables import Done
from schedlab.rules.snapshot import Snapshot
from schedlab.ui.banner import Banner, show_banner
from schedlab.ui.notebook import is_run_by_nbgrader, is_validating
from schedlab.wording import listed
from schedlab_grader.exercises.expect import Expect
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.recording import Step, replay_scene
from schedlab_grader.exercises.results import Effort
from schedlab_grader.exercises.session import NOT_SET
from schedlab_grader.exercises.views import Shown, notice_bundle, scene_bundle
from schedlab_grader.notebooks.exam_notebook import Questions, build_exam
from schedlab_grader.notebooks.papers import Papers, Question, read_papers, spec_of
from schedlab_grader.notebooks.scheme import GIVEN, scheme_for
from schedlab_grader.practice.identity import Identity
from schedlab_grader.practice.live import LiveLab, NoMarks
from schedlab_grader.practice.own_notebook import OwnNotebook

_RAN = "Your answer ran.", "An exam does not say whether it is right. Read what it printed."
_FAILED = "Your answer stopped with an error.", "Fix it, run the set-up cell, and run it again."
_COMMAND_FAILED = "A command in your answer failed."
# Validate has only "Success!" and "failed" to say. It cuts off a line of over 83 characters.
_NOT_JUDGED = """\
Nothing was judged: only your instructor can mark an exam.
Validate lists each task as failed, right or wrong. This says nothing of your mark.
"""
_NOT_RUN = "No answer has run.", "Write yours in the answer cell, run it, and then check again."


class NotJudged(NoMarks):
    """An exam's check under Validate, which shows this name. "No marks" would be a verdict."""


def _no_check(expect: Expect) -> None:
    raise InputError("An exam's checks stay with the instructor.")


def _without_check(question: Question, spec: ClusterSpec, steps: list[Step]) -> Exercise:
    scene = partial(replay_scene, steps)
    names = question["id"], question["title"]
    return Exercise(*names, question["points"], [], "", scene, _no_check, None, spec)


class HomeworkLab(LiveLab):
    """An exam with live checks."""

    def __init__(self, path: Path, papers: Papers, own: OwnNotebook, home: Home) -> None:
        self._folder, self._papers = path.parent, papers
        name, spec = path.parent.name, spec_of(papers)
        self._identity = Identity(name, papers, own.folder)
        self._own: dict[str, Exercise] = {}
        self._loaded_for = ""
        outlines = [_without_check(question, spec, []) for question in papers["questions"]]
        self._outlines = {outline.id: outline for outline in outlines}
        released = build_exam(name, outlines, live_checks=papers["live_checks"])
        super().__init__(home, own, released, name, spec)

    @property
    def _exercises(self) -> Mapping[str, Exercise]:
        self._follow_identity()
        return self._own

    def _follow_identity(self) -> None:
        """Load the student's exercises into the dict that the session shares, if the id changed."""
        if self._loaded_for != self._identity.student:
            self._own.update(self._load())
            self._loaded_for = self._identity.student

    def _load(self) -> dict[str, Exercise]:
        topics = {question["id"]: question["topic"] for question in self._papers["questions"]}
        exercises = Questions(self._folder, topics).exercises(self._identity.paper["seed"])
        # Another release may make other nodes of the same pools. The papers' nodes count.
        return {key: replace(exercise, spec=self._spec) for key, exercise in exercises.items()}

    def _owner(self) -> str:
        return f"{self.edition} {self._identity.student}"

    def identify(self, student: object = "") -> Done:
        self._identity.name(str(student).strip())
        self._follow_identity()
        self.resume()
        initials = self._identity.paper["initials"]
        who = f"{self._identity.student} ({initials})" if initials else self._identity.student
        return Done(f"This is the paper of {who}. If that is not you, correct your id now.")

    def experiment(self) -> object:
        return Done("An exam has no experiment.")

    def _scene_view(self, exercise: Exercise, scene: Snapshot) -> Shown:
        task = self._identity.paper["tasks"][exercise.id]["text"]
        # By this, marking notices a notebook that was made for someone else.
        stamp: dict[str, object] = {"schedlab": {"paper": self._identity.student}}
        return Shown(scene_bundle(exercise, scene, task), stamp)


class ExamLab(HomeworkLab):
    def _load(self) -> dict[str, Exercise]:
        tasks = self._identity.paper["tasks"]
        return {
            one["id"]: _without_check(one, self._spec, tasks[one["id"]]["scene"])
            for one in self._papers["questions"]
        }

    def setup(self, exercise: str) -> Shown:
        shown = super().setup(exercise)
        self._home.exam_file.touch()
        self._commands.take()
        return shown

    def check(self, exercise: str) -> Shown:
        chosen = self._session.exercise(exercise)
        if is_run_by_nbgrader() and not is_validating():
            # nbgrader's own executor would give full marks to a cell that does not raise.
            raise NoMarks("Only the course's own nbgrader_config.py can mark an exam.")
        self._catch_up()
        self.resume()
        self._note_failure(has_raised=False)
        headline, lines, is_warning = self._report(chosen)
        if is_validating():
            raise NotJudged(_NOT_JUDGED + "\n".join(map(fill, [headline, *lines])))
        if self._session.is_on(chosen) or not self._board_is_on_another(chosen):
            said = headline.removesuffix(".")  # The board adds its own.
            banner = Banner(self.name, self._heading(chosen), "", "", said, lines[0])
            show_banner(self._home, banner)
        return Shown(notice_bundle(headline, lines, is_warning=is_warning))

    def _report(self, exercise: Exercise) -> tuple[str, list[str], bool]:
        """Return a headline, the lines under it, and whether they warn of something."""
        if self._is_given(exercise):
            return GIVEN, ["It needs no answer."], False
        if not self._session.is_on(exercise):
            return "Nothing to check.", [NOT_SET], True
        if self._watcher.effort is Effort.NONE:
            return _NOT_RUN[0], [_NOT_RUN[1]], True
        warnings, runs = self._watcher.unrepeatable(), self._watcher.runs
        last = {run.cell: run.failure for run in runs.since_set_up}
        if failures := [said for cell, said in last.items() if said and cell not in runs.deleted]:
            return failures[0][0], [failures[0][1], *warnings], True
        return _RAN[0], warnings or [_RAN[1]], bool(warnings)

    def progress(self) -> None:
        """Show which exercises have no answer in the saved notebook."""
        notebook = self._own_notebook.read()
        code, scheme = notebook.exercise_code(), scheme_for(self._outlines, notebook)
        numbers = {key: str(number) for number, key in enumerate(self._outlines, 1)}
        asked = [key for key, worth in scheme.items() if not worth.is_given]
        empty = [numbers[key] for key in asked if not "".join(code.get(key, [])).strip()]
        count = f"{len(asked) - len(empty)} of {len(asked)}"
        headline = f"As last saved, {count} exercises have an answer."
        lines = [f"Still empty: {listed(empty)}."] if empty else []
        display(Shown(notice_bundle(headline, lines, is_warning=bool(empty))))

    def _cell_ends(self, result: Any) -> None:
        self._note_failure(has_raised=not result.success)
        super()._cell_ends(result)

    def _note_failure(self, *, has_raised: bool) -> None:
        commands, run = self._commands.take(), self._watcher.runs.current
        if not (run and self._watcher.cell_has_code_of_its_own):
            return
        if commands:
            advice = f"Read what `{shorten(commands[0], 200)}` printed. {_FAILED[1]}"
            run.failure = _COMMAND_FAILED, advice
        elif has_raised:
            run.failure = _FAILED


def exam_lab(path: Path, own: OwnNotebook, home: Home) -> LiveLab:
    papers = read_papers(path)
    return (HomeworkLab if papers["live_checks"] else ExamLab)(path, papers, own, home)
