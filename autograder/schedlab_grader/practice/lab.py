"""Opens a lab or an exam in a student's own kernel."""

import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from schedlab.backends import lifecycle
from schedlab.backends.home import Home, read_json
from schedlab.errors import InputError
from schedlab.kube.tables import Done
from schedlab.rules.objects import dig
from schedlab.ui.notebook import Context, context, is_run_by_nbgrader, session_notebook, use_context
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.notebooks.build import build_notebook
from schedlab_grader.notebooks.papers import papers_path, read_papers
from schedlab_grader.notebooks.source import STUDENT_FILES, LabSource, find_lab
from schedlab_grader.practice.exam import exam_lab
from schedlab_grader.practice.live import LiveLab

_PRIVATE = "schedlab-private-"


class PracticeLab(LiveLab):
    def __init__(self, source: LabSource, home: Home) -> None:
        self._source = source
        super().__init__(home, build_notebook(source), source.title, source.workers)

    @property
    def _exercises(self) -> Mapping[str, Exercise]:
        return self._source.exercises

    def experiment(self) -> object:
        if not (self._source.folder / "experiment.py").exists():
            return Done("This lab has no experiment.")
        if is_run_by_nbgrader():
            return super().experiment()
        return self._source.module("experiment").build(self._cluster)


def _move_to_a_private_cluster(workers: int) -> None:
    """Validate runs beside the live notebook, whose cluster it must not reset."""
    live = context().home
    if not live.root.name.startswith(_PRIVATE):
        private = Home(Path(tempfile.mkdtemp(prefix=_PRIVATE)))
        lifecycle.up(private, live.state().get("backend"), workers, temporary=True)
        use_context(Context(private, is_graded=False))


_open: dict[object, LiveLab] = {}


def practice_lab(name: str) -> LiveLab:
    """The lab that is open already, with its exercise, unless its files have been edited."""
    # A cell may have changed the working folder since.
    folders = [Path.cwd(), *(lab.folder for lab in _open.values() if lab.name == name)]
    near = next((folder for folder in folders if (folder / "labs" / name).is_dir()), Path.cwd())
    workers, files, make = _find(name, near)
    if is_run_by_nbgrader():
        _move_to_a_private_cluster(workers())
    home = context().home
    key = home, *((file, file.stat().st_mtime_ns) for file in files if file.exists())
    if key not in _open:
        lab = make(home)
        while _open:
            _open.popitem()[1].close()
        _open[key] = lab
    _open[key].resize_cluster()
    return _open[key]


def _find(name: str, near: Path) -> tuple[Callable[[], int], list[Path], Callable[[Home], LiveLab]]:
    """How to learn its size, its files, and how to open it. Most calls need only the files."""
    if (papers := papers_path(near, name)).is_file():
        return lambda: read_papers(papers)["workers"], [papers], partial(exam_lab, papers)
    try:
        source = find_lab(name, near)
    except InputError:
        notebook = read_json(session_notebook() or near / f"{name}.ipynb")
        if dig(notebook, "metadata", "schedlab", "exam"):
            raise InputError(
                f"This exam needs {papers.relative_to(near)}, beside the notebook. Fetch the "
                "exam's whole folder, and work in that."
            ) from None
        raise
    files = [source.folder / file for file in STUDENT_FILES]
    return lambda: source.workers, files, partial(PracticeLab, source)
