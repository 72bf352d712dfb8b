"""Cuts a command short at one of its writes, and stands in for marking with known results."""

import errno
import os
import warnings
from contextlib import contextmanager, suppress
from itertools import count

import pytest
from nbformat.v4 import new_output

from schedlab_grader.classroom.grading import workers
from schedlab_grader.marking.marks import ExerciseMark, Marks
from schedlab_grader.marking.repair import repair
from schedlab_grader.notebooks.cells import Cell
from schedlab_grader.notebooks.reading import parse_notebook
from tests.marking.notebooks import cell_of, step_of

WAYS = ("killed", "interrupted", "disk full")


def work_earning(course, shares):
    """A notebook for `known_marks`, with the share that it earns of spray, bee and count."""
    return course.answered(dict(zip(("spray", "bee", "count"), map(str, shares), strict=True)))


def known_marks(job):
    notebook, exercises = repair(parse_notebook(job.submission.notebook), job.master)[0], []
    for cell in notebook.cells:
        role, key = step_of(cell)
        if role == "test":
            points, share = cell.metadata.nbgrader.points, cell_of(notebook, f"{key}-answer").source
            score = points * (1 if Cell(cell).is_given_to_everyone else float(share))
            cell.outputs = [new_output("execute_result", {"text/plain": str(score)})]
            outcome = "passed" if score == points else "failed"
            exercises.append(ExerciseMark(key, key, outcome, score, points, {}, ""))
    return Marks(notebook, exercises)


def use_known_marks(patch):
    patch.setattr(workers, "mark", known_marks)
    for module in ("grade", "update"):
        name = f"schedlab_grader.cli.teach.{module}.open_workers"
        patch.setattr(name, lambda *_: workers.InThisProcess())


@contextmanager
def _stopping(step, stop, names):
    calls, reached = count(1), []

    def counted(function):
        def call(*arguments, **options):
            if next(calls) >= step:
                reached.append(True)
                stop(len(reached) == 1)
            return function(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in names:
            patch.setattr(os, name, counted(getattr(os, name)))
        yield reached


def _interrupt(is_first):
    if is_first:
        raise KeyboardInterrupt


def _fill_the_disk(is_first):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def cut_short(command, way, step):
    """Returns whether `command` got as far as that step. A disk that is full stays full."""
    if way == "killed":
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child = os.fork()
        if not child:
            names = "rename", "fsync", "unlink", "rmdir"
            with suppress(BaseException), _stopping(step, lambda _: os._exit(9), names):
                command()
            os._exit(0)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9
    stop, names = _fill_the_disk, ("fsync",)
    if way == "interrupted":
        stop, names = _interrupt, ("rename", "fsync", "unlink")
    with _stopping(step, stop, names) as reached:
        try:
            command()
        except KeyboardInterrupt:
            assert reached
        except Exception as error:
            assert reached and "No space left on device" in str(error), error
            assert "None" not in str(error)
    return bool(reached)
