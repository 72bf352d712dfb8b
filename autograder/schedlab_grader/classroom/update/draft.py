"""What an assignment's source would be if it were brought up to date. Nothing is written."""

from pathlib import Path

from nbformat import NotebookNode

from schedlab.errors import InputError
from schedlab.rules.objects import dig
from schedlab_grader.classroom.assignment import LabAssignment, read_source
from schedlab_grader.classroom.digests import points_of
from schedlab_grader.classroom.exams.definition import Exam
from schedlab_grader.classroom.update.source import Edits, Rebuild, exercises_in
from schedlab_grader.exercises.points import points_text
from schedlab_grader.marking.matching import grade_id, is_answer
from schedlab_grader.notebooks.build import build_notebook, is_given_to_everyone
from schedlab_grader.notebooks.editions import given_cells
from schedlab_grader.notebooks.exam_notebook import build_exam, is_exam
from schedlab_grader.notebooks.handout import build_handout, carried_files, with_files
from schedlab_grader.notebooks.papers import carried_papers
from schedlab_grader.notebooks.source import LabSource, find_lab


class Draft:
    def __init__(self, assignment: LabAssignment, edits: Edits) -> None:
        self._assignment, path = assignment, assignment.path("source")
        self.old = read_source(path)
        name, root = self.old.metadata.schedlab.lab, assignment.course.root
        self.exam = Exam(root, name) if is_exam(self.old) else None
        if self.exam:
            exercises = list(self.exam.questions.exercises().values())
            built = build_exam(name, exercises, live_checks=self.exam.live_checks)
            built = with_files(built, carried_files(self.old))  # Until write_papers renews them.
        else:
            built = build_handout(find_lab(name, root), solutions=True)
        rebuild = Rebuild(self.old, built, self._first_digests(path.parent / "labs" / name))
        self.new = rebuild.notebook(edits)
        self.notes = rebuild.notes

    def _first_digests(self, copy: Path) -> dict[str, str]:
        stored = self.old.metadata.schedlab
        if "given" not in stored and (copy / "lab.md").is_file():
            # The first release stored none, but an instructor's own lab left a copy of itself.
            return dict(build_notebook(LabSource(copy)).metadata.schedlab.given)
        return given_cells(stored.lab, stored.get("given", {}))

    def is_behind(self) -> bool:
        """Whether the lab has changed since the source was written, or that since the release."""
        if self.exam and dig(carried_papers(self.old), "edition") != self.exam.edition:
            return True
        if carried_files(self.old) != carried_files(self.new):
            return True
        if _form(self.old) != _form(self.new):
            return True
        try:
            return _form(self.old, graded_only=True) != _form(
                self._assignment.master, graded_only=True
            )
        except InputError:  # It has not been generated.
            return False


def _form(notebook: NotebookNode, *, graded_only: bool = False) -> list[tuple[object, ...]]:
    """What students and marks depend on. Generating rewrites the answers, so those are left out."""
    points = points_of(notebook)
    return [
        (
            key,
            "" if is_answer(cell) else cell.source.strip(),
            None if graded_only else cell.metadata.get("schedlab", {}).get("starter"),
            points.get(key),
            is_given_to_everyone(cell),
        )
        for cell in notebook.cells
        if (key := grade_id(cell)) or not graded_only
    ]


def changes_to_points(old: NotebookNode, new: NotebookNode) -> dict[str, str]:
    """By graded cell, in a few words."""
    had, has, changes = points_of(old), points_of(new), {}
    given_before, given_now = (
        {key for key, cell in exercises_in(one).items() if is_given_to_everyone(cell)}
        for one in (old, new)
    )
    for key in had | has:
        words = []
        if key not in has or key not in had:
            words.append("added" if key in has else "dropped")
        elif had[key] != has[key]:
            words.append(f"now worth {points_text(has[key])}")
        if key in has and (key in given_now) != (key in given_before):
            words.append("given to everyone" if key in given_now else "no longer given to everyone")
        if words:
            changes[key] = ", and ".join(words)
    return changes
