"""The part that runs on the student's side: it limits itself, and then becomes an IPython kernel.

Nothing here is trusted once a student's cell has run.
"""

import ast
import gc
import json
import os
import re
import resource
import shutil
import signal
import socket
import sys
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

# Loaded while the cluster boots, and before a file of the student's could stand in for one.
_PRELOADED = ("schedlab.ui.notebook", "schedlab.ui.board", "schedlab_grader.live")
_NOT_NEEDED = ("debugpy", "jedi")
# Python's 700 would slow the client's models, which are imported only when a cell needs them.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def replay(cells: list[tuple[str, bool]], with_calls: bool) -> None:
    """Bring back what earlier cells defined. Each comes with whether it ran without harm."""
    shell: Any = sys.modules["IPython"].get_ipython()
    for source, was_harmless in cells:
        with suppress(Exception):
            if source.lstrip().startswith("%%writefile"):
                shell.run_cell(source, silent=True)
            for statement in ast.parse(shell.transform_cell(source)).body:
                calls = any(isinstance(node, ast.Call) for node in ast.walk(statement))
                is_value = isinstance(statement, ast.Assign | ast.AnnAssign) and was_harmless
                if isinstance(statement, _DEFINITIONS) or (is_value and (with_calls or not calls)):
                    with suppress(Exception):
                        exec(compile(ast.Module([statement], []), "<cell>", "exec"), shell.user_ns)


def _limit(plan: dict[str, Any]) -> None:
    # Not RLIMIT_AS: kubectl reserves far more addresses than it uses.
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_DATA: plan["memory"]}
    linux = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    # Anywhere else, this would count all of the instructor's processes too.
    if plan["is_sandboxed"] and linux >= (5, 14):
        limits[resource.RLIMIT_NPROC] = plan["processes"]
    for which, most in limits.items():
        with suppress(ValueError, OSError):  # It is lower already, or this system has none.
            resource.setrlimit(which, (most, most))
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def _end_with_the_grader(line: socket.socket) -> None:
    line.recv(1)
    os.killpg(0, signal.SIGKILL)


def main(plan: dict[str, Any]) -> None:
    _limit(plan)
    gc.disable()  # Imports make many objects and little garbage.
    # Nobody debugs or completes code here, and None makes an optional import fail at once.
    sys.modules.update(dict.fromkeys(_NOT_NEEDED))  # type: ignore[arg-type]
    from ipykernel.kernelapp import IPKernelApp

    for name in _PRELOADED:
        import_module(name)
    shutil.copytree(plan["files"], plan["folder"], dirs_exist_ok=True)
    os.chdir(plan["folder"])
    sys.path.append(plan["folder"])
    # The grader reads this only to learn why a start failed.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    app: Any = IPKernelApp.instance(ignore_cwd=True)
    app.initialize(["-f", plan["connection"], "--HistoryManager.enabled=False"])
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    gc.enable()

    line = socket.socket(fileno=plan["line"])
    host, port = json.loads(line.recv(1024))
    if plan["is_sandboxed"]:
        with socket.create_server((host, port)) as listener:
            socket.send_fds(line, [b"."], [listener.fileno()])
    threading.Thread(target=_end_with_the_grader, args=[line], daemon=True).start()
    app.start()


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
