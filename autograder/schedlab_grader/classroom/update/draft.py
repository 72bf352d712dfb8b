"""What an assignment's source would be if it were brought up to date. Nothing is written."""

from pathlib import Path

from schedlab.errors import InputError
from schedlab.rules.objects import dig
from schedlab_grader.classroom.assignment import LabAssignment
from schedlab_grader.classroom.exams.definition import Exam
from schedlab_grader.classroom.update.source import Edits, Rebuild
from schedlab_grader.exercises.points import points_text
from schedlab_grader.notebooks.build import build_notebook
from schedlab_grader.notebooks.cells import Cell, Notebook
from schedlab_grader.notebooks.exam_notebook import build_exam
from schedlab_grader.notebooks.handout import build_handout, carried_files, with_files
from schedlab_grader.notebooks.papers import carried_papers
from schedlab_grader.notebooks.reading import read_source
from schedlab_grader.notebooks.source import LabSource, find_lab


class Draft:
    def __init__(self, assignment: LabAssignment, edits: Edits) -> None:
        self._assignment, path = assignment, assignment.path("source")
        self.old = read_source(path)
        name, root = self.old.lab, assignment.course.root
        self.exam = Exam(root, name) if self.old.is_exam else None
        if self.exam:
            exercises = list(self.exam.questions.exercises().values())
            built = build_exam(name, exercises, live_checks=self.exam.live_checks)
            built = with_files(
                built, carried_files(self.old.node)
            )  # Until write_papers renews them.
        else:
            built = build_handout(find_lab(name, root), solutions=True)
        rebuild = Rebuild(
            self.old, Notebook(built), self._first_digests(path.parent / "labs" / name)
        )
        self.new = rebuild.notebook(edits)
        self.notes = rebuild.notes

    def _first_digests(self, copy: Path) -> dict[str, str]:
        if not self.old.stored_digests and (copy / "lab.md").is_file():
            # The first release stored none, but an instructor's own lab left a copy of itself.
            return Notebook(build_notebook(LabSource(copy))).stored_digests
        return self.old.first_digests

    def is_behind(self) -> bool:
        """Say whether the source is behind the lab, or the release is behind the source."""
        if self.exam and dig(carried_papers(self.old.node), "edition") != self.exam.edition:
            return True
        if carried_files(self.old.node) != carried_files(self.new.node):
            return True
        if list(map(_form, self.old.cells)) != list(map(_form, self.new.cells)):
            return True
        if [cell.starter for cell in self.old.cells] != [cell.starter for cell in self.new.cells]:
            return True
        try:
            released = self._assignment.master.by_grade_id.values()
        except InputError:  # It has not been generated.
            return False
        return list(map(_form, self.old.by_grade_id.values())) != list(map(_form, released))


def _form(cell: Cell) -> tuple[object, ...]:
    """Return what students and marks depend on. nbgrader rewrites an answer's text."""
    text = "" if cell.is_answer else cell.source.strip()
    return cell.grade_id, text, cell.points, cell.is_given_to_everyone


def changes_to_points(old: Notebook, new: Notebook) -> dict[str, str]:
    """Describe, by graded cell, how its points have changed."""
    had, has, changes = old.points, new.points, {}
    given_before, given_now = old.given_to_everyone, new.given_to_everyone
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
