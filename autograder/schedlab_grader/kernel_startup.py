"""An IPython extension that every kernel of this environment loads as it starts.

In a lab's kernel, it opens the lab before the first cell that needs it, so that after a restart
any cell works. In the start page's, it keeps the progress live. In any other it does nothing.
"""

import os
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from schedlab.errors import SchedlabError
from schedlab.ui.cell_slips import forgive_slips
from schedlab_grader.notebooks.reading import peek_at

_NEEDS_THE_LAB = re.compile(
    r"\b(lab|drill|cluster|client)\b|\bWORKERS\b|schedlab\.|%%apply|kubectl"
)
_SEES_TO_ITSELF = re.compile(r"\b(open_lab|open_drills|connect)\(")


def load_ipython_extension(shell: Any) -> None:
    if os.environ.get("SCHEDLAB_GRADING") or os.environ.get("NBGRADER_EXECUTION"):
        return
    # Only Jupyter's server names the notebook. Other front ends start the kernel in its folder.
    notebook = Path(os.environ.get("JPY_SESSION_NAME") or f"{Path.cwd().name}.ipynb")
    if notebook.suffix != ".ipynb":
        return
    content = peek_at(notebook)
    if content.lab:
        _load_ahead(shell)
        forgive_slips(shell)
        _open_when_needed(shell, partial(_open_lab, content.lab))
    elif content.page == "drills":
        forgive_slips(shell)
        _open_when_needed(shell, _open_drills)
    elif content.page == "start":
        from schedlab_grader.practice.progress.live_start_page import LiveTable

        LiveTable(notebook.parent)


def _load_ahead(shell: Any) -> None:
    """Import what the first cell needs while the student is still reading."""

    def load() -> None:
        with suppress(Exception):  # The cell will meet the same fault, and show it.
            import_module("schedlab_grader.practice.lab")
            import_module("schedlab.ui.board.live")
            import_module("schedlab.ui.board.pane").panels()

    loader = threading.Thread(target=load, daemon=True)
    loader.start()
    # Two threads that import the same modules can each see them half made.
    shell.events.register("pre_run_cell", lambda info: loader.join())


def _open_lab(name: str) -> None:
    from schedlab_grader.practice.lab import practice_lab

    practice_lab(name).prepare_kernel()


def _open_drills() -> None:
    from schedlab_grader.drills.notebook import open_drills

    open_drills()


def _open_when_needed(shell: Any, open_it: Callable[[], None]) -> None:
    def open_lab_first(info: Any) -> None:
        if _SEES_TO_ITSELF.search(info.raw_cell):
            shell.events.unregister("pre_run_cell", open_lab_first)
        elif _NEEDS_THE_LAB.search(info.raw_cell):
            from schedlab.kube.connection import tell

            try:
                open_it()
            except SchedlabError as error:
                tell(str(error))
            else:
                shell.events.unregister("pre_run_cell", open_lab_first)

    shell.events.register("pre_run_cell", open_lab_first)
