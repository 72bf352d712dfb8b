"""Finds the saved notebook that a kernel is running. It has the lab's points, and maybe its files.

Only Jupyter's server tells a kernel that file's name. Validate and nbclient give just its folder.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from schedlab.ui.notebook import is_run_by_nbgrader, is_validating, session_notebook
from schedlab_grader.notebooks.cells import Notebook
from schedlab_grader.notebooks.handout import carried_files, unpack
from schedlab_grader.notebooks.reading import peek_at


class OwnNotebook:
    """The saved notebook. Each read looks for it again, since a student may rename it."""

    def __init__(self, lab: str) -> None:
        self.lab = lab
        self._session, self.folder = session_notebook(), Path.cwd()
        if is_run_by_nbgrader() and not is_validating():
            # All in this folder was handed in, so the course's release takes its place.
            self._session, self.folder = None, _release_folder()
        self.path = self._session or self.folder / f"{lab}.ipynb"
        self._content = Notebook({})

    def read(self) -> Notebook:
        """Return the lab's notebook as it was last seen whole, or an empty one if there is none."""
        for path in self._candidates():
            content = peek_at(path)
            if not content.node and self._content.node and path == self.path:
                break  # It is being saved.
            if content.lab == self.lab:
                content.require_known_format()
                self._content = content
                if not (self._session and self._session.is_file()):
                    self.path = path
                break
        return self._content

    def labs_parent(self) -> Path:
        """Return the folder whose labs/ has the lab. Earlier releases put that beside it."""
        if files := carried_files(self.read().node):
            return unpack(self.lab, files)
        return self.folder

    def _candidates(self) -> Iterator[Path]:
        if self._session and self._session.is_file():
            yield self._session
        named, ranks = _named_by_the_runner(), {}
        for path in self.folder.glob("*.ipynb"):
            with suppress(OSError):
                if path.is_file():
                    # The Validate button saves its notebook first.
                    ranks[path] = path.name in named, path.stat().st_mtime_ns
        yield from sorted(ranks, key=ranks.__getitem__, reverse=True)


def _named_by_the_runner() -> set[str]:
    """Return the file names given to `nbgrader validate` or `jupyter execute`, if it started us."""
    with suppress(psutil.Error):
        words = parent.cmdline() if (parent := psutil.Process().parent()) else []
        if any(re.search(r"\b(validate|execute)$", word) for word in words):
            return {Path(word).name for word in words}
    return set()


def _release_folder() -> Path:
    """Find the release from COURSE/autograded/STUDENT/ASSIGNMENT, where nbgrader runs work."""
    here = Path.cwd()
    above = here.parents[2:] or [Path(here.anchor)]
    releases = (course / "release" / here.name for course in above)
    # If the course has renamed that folder, its own labs/ still has the checks.
    return next(filter(Path.is_dir, releases), above[0])
