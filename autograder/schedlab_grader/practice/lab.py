"""Opens a lab or an exam in a student's own kernel."""

import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from hashlib import sha256
from pathlib import Path

from schedlab.backends import lifecycle
from schedlab.backends.home import Home
from schedlab.backends.spec import ClusterSpec
from schedlab.errors import InputError
from schedlab.kube.tables import Done
from schedlab.ui.notebook import Context, context, is_run_by_nbgrader, use_context
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.notebooks.build import build_notebook
from schedlab_grader.notebooks.papers import papers_path, read_papers, spec_of
from schedlab_grader.notebooks.source import LabSource, find_lab
from schedlab_grader.practice.exam_lab import exam_lab
from schedlab_grader.practice.live import LiveLab
from schedlab_grader.practice.own_notebook import OwnNotebook

_PRIVATE = "schedlab-private-"


class PracticeLab(LiveLab):
    def __init__(self, source: LabSource, own: OwnNotebook, home: Home) -> None:
        self._source = source
        super().__init__(home, own, build_notebook(source), source.title, source.spec)

    @property
    def _exercises(self) -> Mapping[str, Exercise]:
        return self._source.exercises

    def experiment(self) -> object:
        if not (self._source.folder / "experiment.py").exists():
            return Done("This lab has no experiment.")
        if is_run_by_nbgrader():
            return super().experiment()
        return self._source.module("experiment").build(self._cluster)


def _move_to_a_private_cluster(spec: ClusterSpec) -> None:
    """Give Validate its own cluster, so that it does not reset the live notebook's."""
    live = context().home
    if not live.root.name.startswith(_PRIVATE):
        private = Home(Path(tempfile.mkdtemp(prefix=_PRIVATE)))
        lifecycle.up(private, spec.on(live.state().get("backend")), temporary=True)
        use_context(Context(private, is_graded=False))


_open: dict[object, LiveLab] = {}
# By lab. A cell may change the working folder after the lab was first found.
_notebooks: dict[str, OwnNotebook] = {}


def practice_lab(name: str) -> LiveLab:
    """Open the lab, or return the open one with its exercise if no file has been edited."""
    own = _notebooks.get(name) or OwnNotebook(name)
    spec, files, make = _find(own)
    _notebooks[name] = own
    if is_run_by_nbgrader():
        _move_to_a_private_cluster(spec())
    home = context().home
    key = home, *((file, file.stat().st_mtime_ns) for file in files if file.exists())
    if key not in _open:
        lab = make(home)
        # By content, since each kernel unpacks a notebook's files anew.
        lab.edition = sha256(b"".join(map(Path.read_bytes, filter(Path.exists, files)))).hexdigest()
        while _open:
            _open.popitem()[1].close()
        _open[key] = lab
    _open[key].resize_cluster()
    _open[key].resume()
    return _open[key]


def _find(
    own: OwnNotebook,
) -> tuple[Callable[[], ClusterSpec], list[Path], Callable[[Home], LiveLab]]:
    """Return a function for the lab's spec, its files, and a function that opens it."""
    near = own.labs_parent()
    if (papers := papers_path(near, own.lab)).is_file():
        return lambda: spec_of(read_papers(papers)), [papers], partial(exam_lab, papers, own)
    try:
        source = find_lab(own.lab, near)
    except InputError as error:
        if own.read().lab:
            raise InputError(
                f"{own.path.name} needs the folder labs/{own.lab} beside it. Fetch the "
                "assignment's whole folder, or ask your instructor for a newer notebook."
            ) from None
        raise InputError(
            f"{error} If it is your instructor's own, save its notebook in {own.folder}, or "
            "download that again."
        ) from None
    files = [source.folder / "lab.md", *sorted(source.folder.glob("*.py"))]
    return lambda: source.spec, files, partial(PracticeLab, source, own)
