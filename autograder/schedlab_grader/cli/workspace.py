"""How `schedlab start` has JupyterLab look. The user's own layout and settings are not touched."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jupyterlab_server.workspaces_handler import WorkspacesManager

from schedlab_grader.practice.progress.start_page import START_PAGE

_PAGE = f"notebook:{START_PAGE}"
# The start page alone: the lesson and the board will need the room that the file browser takes.
_LAYOUT = {
    "layout-restorer:data": {
        "main": {
            "dock": {"type": "tab-area", "currentIndex": 0, "widgets": [_PAGE]},
            "current": _PAGE,
        },
        "left": {"collapsed": True},
        "right": {"collapsed": True},
        "relativeSizes": [0, 1, 0],
    },
    _PAGE: {"data": {"path": START_PAGE, "factory": "Notebook"}},
}
_DEFAULTS = {
    "@jupyterlab/apputils-extension:notification": {"fetchNews": "false", "checkForUpdates": False},
    # Long lines would otherwise be cut off by the board.
    "@jupyterlab/notebook-extension:tracker": {"codeCellConfig": {"lineWrap": True}},
}


@contextmanager
def tidy_workspace() -> Iterator[tuple[list[str], dict[str, str]]]:
    """Yield JupyterLab's flags and environment variables for a temporary workspace."""
    with tempfile.TemporaryDirectory(prefix="schedlab-workspace-") as name:
        workspaces, settings = Path(name, "workspaces"), Path(name, "labconfig")
        workspace = {"data": _LAYOUT, "metadata": {"id": "default"}}
        WorkspacesManager(str(workspaces)).save("default", json.dumps(workspace))
        settings.mkdir()
        (settings / "default_setting_overrides.json").write_text(json.dumps(_DEFAULTS))
        search = os.pathsep.join(filter(None, [name, os.environ.get("JUPYTER_CONFIG_PATH")]))
        flags = [
            f"--LabApp.default_url=/lab/tree/{START_PAGE}",
            f"--LabApp.workspaces_dir={workspaces}",
        ]
        yield flags, {"JUPYTER_CONFIG_PATH": search}
