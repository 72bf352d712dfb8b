"""`lab` in an exam's notebook. Its tasks and scenes come from the student's paper."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from IPython.display import display

from schedlab.backends.home import Home, read_json
from schedlab.errors import InputError
from schedlab.kube.tables import Done
from schedlab.rules.objects import dig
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
from schedlab_grader.notebooks.exam import Questions, build_exam
from schedlab_grader.notebooks.papers import Papers, Question, read_papers
from schedlab_grader.notebooks.text import as_text
from schedlab_grader.practice.identity import Identity
from schedlab_grader.practice.live import LiveLab, NoMarks
from schedlab_grader.practice.progress import cells_of

_RAN = "Your answer ran.", "An exam does not say whether it is right. Read what it printed."
_FAILED = "Your answer stopped with an error.", "Fix it, run the set-up cell, and run it again."
_NOT_RUN = "No answer has run.", "Write yours in the answer cell, run it, and then check again."


def _no_check(expect: Expect) -> None:
    raise InputError("An exam's checks stay with the instructor.")


def _without_check(question: Question, workers: int, steps: list[Step]) -> Exercise:
    scene = partial(replay_scene, steps)
    names = question["id"], question["title"]
    return Exercise(*names, question["points"], [], "", scene, _no_check, None, workers)


class HomeworkLab(LiveLab):
    """An exam with live checks."""

    def __init__(self, path: Path, papers: Papers, home: Home) -> None:
        self._folder, self._papers = path.parent, papers
        name, workers = path.parent.name, papers["workers"]
        self._identity = Identity(name, papers, path.parents[2])
        self._own: dict[str, Exercise] = {}
        self._loaded_for = ""
        outlines = [_without_check(question, workers, []) for question in papers["questions"]]
        released = build_exam(name, outlines, live_checks=papers["live_checks"])
        super().__init__(home, released, name, workers)

    @property
    def _exercises(self) -> Mapping[str, Exercise]:
        self._follow_identity()
        return self._own

    def _follow_identity(self) -> None:
        """The session shares the dict, so a corrected id changes it in place."""
        if self._loaded_for != self._identity.student:
            self._own.update(self._load())
            self._loaded_for = self._identity.student

    def _load(self) -> dict[str, Exercise]:
        topics = {question["id"]: question["topic"] for question in self._papers["questions"]}
        return Questions(self._folder, topics).exercises(self._identity.paper["seed"])

    def identify(self, student: object = "") -> Done:
        self._identity.name(str(student).strip())
        self._follow_identity()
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
    _has_failed = False

    def _load(self) -> dict[str, Exercise]:
        tasks = self._identity.paper["tasks"]
        return {
            one["id"]: _without_check(one, self._workers, tasks[one["id"]]["scene"])
            for one in self._papers["questions"]
        }

    def setup(self, exercise: str) -> Shown:
        shown = super().setup(exercise)
        self._home.exam_file.touch()
        self._has_failed = False
        return shown

    def check(self, exercise: str) -> Shown:
        chosen = self._session.exercise(exercise)
        if is_run_by_nbgrader() and not is_validating():
            # nbgrader's own executor would give full marks to a cell that does not raise.
            raise NoMarks("Only the course's own nbgrader_config.py can mark an exam.")
        self._catch_up()
        if not self._session.is_on(chosen):
            return Shown(notice_bundle("Nothing to check.", [NOT_SET], is_warning=True))
        warnings = self._watcher.unrepeatable() if self._watcher.effort else []
        has_run = self._watcher.effort is not Effort.NONE
        headline, advice = _NOT_RUN if not has_run else _FAILED if self._has_failed else _RAN
        if is_validating() and (self._has_failed or not has_run):
            raise NoMarks(f"{headline} {advice}")
        detail = warnings[0] if warnings else advice
        show_banner(self._home, Banner(self.name, self._heading(chosen), "", "", headline, detail))
        is_warning = bool(warnings) or self._has_failed or not has_run
        return Shown(notice_bundle(headline, warnings or [advice], is_warning=is_warning))

    def progress(self) -> None:
        """Show which exercises have no answer in the saved notebook."""
        answered = _answered(cells_of(read_json(self._notebook)))
        ids = [question["id"] for question in self._papers["questions"]]
        # The instructor may have dropped some.
        asked = {key: n for n, key in enumerate(ids, 1) if key in answered or not answered}
        empty = [str(number) for key, number in asked.items() if not answered.get(key)]
        count = f"{len(asked) - len(empty)} of {len(asked)}"
        headline = f"As last saved, {count} exercises have an answer."
        lines = [f"Still empty: {listed(empty)}."] if empty else []
        display(Shown(notice_bundle(headline, lines, is_warning=bool(empty))))

    def _cell_ends(self, result: Any) -> None:
        if self._watcher.cell_has_code_of_its_own:
            self._has_failed = not result.success
        super()._cell_ends(result)


def _answered(cells: list[dict[str, Any]]) -> dict[str, bool]:
    """For each exercise in the notebook, whether it has code."""
    answered, current = {}, ""
    for cell in cells:
        role = dig(cell, "metadata", "schedlab", "role")
        if role == "setup":
            current = as_text(dig(cell, "metadata", "schedlab", "exercise"))
            answered[current] = False
        elif role == "test":
            current = ""
        elif current and cell.get("cell_type") == "code" and as_text(cell.get("source")).strip():
            answered[current] = True
    return answered


def exam_lab(path: Path, home: Home) -> LiveLab:
    papers = read_papers(path)
    return (HomeworkLab if papers["live_checks"] else ExamLab)(path, papers, home)
