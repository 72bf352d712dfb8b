"""Marks one notebook. `schedlab check`, `teach grade` and `nbgrader autograde` all come here.

The student's cells run in a kernel. Scenes and checks run in this process, which also writes
the outputs of set-up and test cells.
"""

import re
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace

from nbformat.v4 import new_output

from schedlab.backends.lifecycle import private_folder
from schedlab.errors import ClusterError, InputError, SchedlabError
from schedlab_grader.exercises.attempt import UNANSWERED
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.results import Outcome, Result
from schedlab_grader.exercises.views import (
    Bundle,
    notice_bundle,
    progress_bundle,
    result_bundle,
    scene_bundle,
)
from schedlab_grader.marking.copied_answers import try_on_classmates_variants
from schedlab_grader.marking.marks import VERSION, ExerciseMark, Job, Marks
from schedlab_grader.marking.repair import repair
from schedlab_grader.marking.runtime import Runtime
from schedlab_grader.marking.scenes import Scenes
from schedlab_grader.marking.untouched import untouched
from schedlab_grader.notebooks.cells import Cell, Notebook
from schedlab_grader.notebooks.effort import effort_of
from schedlab_grader.notebooks.exam_notebook import Questions
from schedlab_grader.notebooks.reading import parse_notebook
from schedlab_grader.notebooks.scheme import given_result, require_matching, worth_of
from schedlab_grader.notebooks.source import LabSource
from schedlab_grader.sandbox.choice import require_safety, sandbox_problem
from schedlab_grader.sandbox.workspace import write_files

_NO_SCENE = "This exercise has no answer, so its scene was not set."
_TMP = re.compile(r"(?<![\w.~])/tmp\b")
_NO_TMP = "It names /tmp, which this machine's sandbox does not offer. That may have cost marks."


def mark(job: Job, advice: str = "Grade this submission again.") -> Marks:
    """Mark a submission, and report any failure in `problem`. Threads may call this at once.

    `advice` is the next step to give when the cluster fails. That cluster is gone by then.
    """
    marks = Marks(notes=list(job.submission.notes))
    try:
        _mark(job, marks, advice)
    except ClusterError as error:
        return Marks(notes=marks.notes, problem=f"{error.cause} {advice}")
    except SchedlabError as error:
        return Marks(notes=marks.notes, problem=str(error))
    except Exception as error:
        return Marks(notes=marks.notes, problem=f"The grader itself failed: {error!r}")
    return marks


def _mark(job: Job, marks: Marks, advice: str) -> None:
    if job.version != VERSION:
        raise InputError(f"The worker has schedlab {VERSION}. Install {job.version} there.")
    notebook, repairs = repair(parse_notebook(job.submission.notebook), job.master)
    marks.notes += repairs
    require_safety(job.settings)
    marks.sandbox_problem = sandbox_problem()
    with private_folder() as folder:
        files = folder / "labs" / Notebook(job.master).lab
        write_files(files, job.lab_files)
        if job.paper:
            questions = Questions(files, job.paper.topics)
            exercises, spec = questions.exercises(job.paper.seed), questions.spec
            tasks = {
                key: questions.variant(key, job.paper.seed).task_and_starter for key in exercises
            }
        else:
            lab = LabSource(files)
            exercises, spec, tasks = lab.exercises, lab.spec, {}
        require_matching(Notebook(job.master), exercises)
        with closing(Runtime(folder, job, exercises, spec)) as runtime:
            runtime.open(job.submission.files)
            scenes = Scenes(runtime, marks.notes, advice)
            try:
                _Run(job, exercises, tasks, runtime, scenes, marks).through(Notebook(notebook))
            finally:
                runtime.require_within_limits()  # It is the cause of whatever else went wrong.
            if job.paper and not marks.problem:
                try_on_classmates_variants(runtime, exercises, notebook, job.paper, marks.exercises)
    marks.notebook = notebook


def _show(cell: Cell, bundle: Bundle) -> None:
    cell.node.outputs = [new_output("execute_result", bundle)]


class _Run:
    def __init__(
        self,
        job: Job,
        exercises: Mapping[str, Exercise],
        tasks: Mapping[str, str],
        runtime: Runtime,
        scenes: Scenes,
        marks: Marks,
    ) -> None:
        self._job, self._runtime, self._scenes, self._marks = job, runtime, scenes, marks
        self._exercises, self._tasks = exercises, tasks
        # Only the student's cells count: a check is slow when an answer keeps the cluster busy.
        self._seconds_used = 0.0
        # As the instructor has weighted them.
        self._judged: list[Exercise] = []
        self._untouched: set[str] = set()

    def through(self, notebook: Notebook) -> None:
        seconds = self._job.settings.notebook_seconds
        cells = [cell for cell in notebook.cells if cell.is_code]
        # An exam's task is shown by its set-up cell.
        self._untouched = set() if self._job.paper else untouched(cells, self._job.master)
        is_skipping = False
        for number, cell in enumerate(cells, 1):
            if self._seconds_used > seconds:
                raise InputError(f"The notebook ran past the limit of {seconds} s.")
            role, key = cell.role, cell.exercise
            if role == "setup":
                is_skipping = key in self._untouched
            if role == "setup" and key in notebook.given_to_everyone:
                if not is_skipping:
                    self._scenes.try_to_begin(self._exercises[key])
            elif role == "setup" and is_skipping:
                _show(cell, notice_bundle(_NO_SCENE, [], is_warning=False))
            elif role == "setup":
                self._set_up(cell, self._exercises[key])
            elif role == "test":
                self._judge(cell)
            elif cell.grade_id == "progress":
                tried = (e for e in self._marks.exercises if e.outcome != Outcome.UNANSWERED)
                scores = {exercise.id: exercise.score or 0 for exercise in tried}
                _show(cell, progress_bundle(self._judged, scores, notebook.exercise_numbers()))
            elif cell.source.strip() and not cell.is_restored and not is_skipping:
                self._run(cell, number)
            for counted in (cell.node, *cell.node.outputs):
                if "execution_count" in counted:
                    counted.execution_count = number

    def _set_up(self, cell: Cell, exercise: Exercise) -> None:
        scene = self._scenes.begin(exercise).before
        _show(cell, scene_bundle(exercise, scene, self._tasks.get(exercise.id, ""), again=""))

    def _run(self, cell: Cell, number: int) -> None:
        is_instructors_test = cell.is_graded and not cell.is_answer
        scenes, start = self._scenes, time.monotonic()
        cell.node.outputs, failure = self._runtime.run(
            cell.source, scenes.serve, is_secret=is_instructors_test
        )
        self._seconds_used += time.monotonic() - start
        scenes.effort = max(scenes.effort, effort_of(cell.source, self._job.master))
        where = f"Code cell {number}"
        where += f" (in {scenes.exercise.id})" if scenes.exercise else ""
        if failure:
            self._marks.notes.append(f"{where}: {failure.message}")
        if self._runtime.lacks_tmp() and _TMP.search(cell.source):
            self._marks.notes.append(f"{where}: {_NO_TMP}")
        for output in cell.node.outputs:
            if output.output_type == "error":
                self._marks.cell_errors.append(f"{where}: {output.ename}: {output.evalue}")

    def _judge(self, cell: Cell) -> None:
        worth = worth_of(cell)
        if worth.is_given:
            self._scenes.leave()
            result = given_result(cell.exercise)
        elif cell.exercise in self._untouched:
            result = Result(cell.exercise, Outcome.UNANSWERED, 0, 1, notes=[UNANSWERED])
        else:
            result = self._scenes.end()
        result = worth.weigh(result)
        exercise = replace(self._exercises[result.id], points=worth.points)
        _show(cell, result_bundle(exercise, result, hints=False))
        is_judged = result.outcome is not Outcome.UNJUDGED
        if not is_judged and not self._marks.problem:
            self._marks.problem = f"{exercise.id} could not be judged. {' '.join(result.notes)}"
        self._judged.append(exercise)
        self._marks.exercises.append(
            ExerciseMark(
                id=exercise.id,
                title=exercise.title,
                outcome=result.outcome.value,
                score=result.score if is_judged else None,
                max_score=worth.points,
                mistakes={one.expected: one.found[:300] for one in result.mistakes},
                feedback=result.text(only_mistakes=True),
                mistake_ids={one.id: one.expected for one in result.mistakes},
            )
        )
