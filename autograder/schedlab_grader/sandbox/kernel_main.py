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

from schedlab.backends.access import restore_kubeconfig
from schedlab.backends.home import Home
from schedlab_grader.sandbox import kept_files, shell_lines
from schedlab_grader.sandbox.settings import CLUSTER_FOLDER

# Loaded while the cluster boots, and before a file of the student's could stand in for one.
_PRELOADED = ("schedlab.ui.notebook", "schedlab.ui.board", "schedlab_grader.practice.names")
# Python's 700 would slow the client's models, which are imported only when a cell needs them.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
_DEFINITIONS = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def replay(cells: list[tuple[str, bool]], with_calls: bool) -> None:
    """Bring back what earlier cells defined. Each comes with whether it ran without harm."""
    shell: Any = sys.modules["IPython"].get_ipython()
    for source, was_harmless in cells:
        with suppress(Exception):
            for statement in ast.parse(shell.transform_cell(source)).body:
                calls = any(isinstance(node, ast.Call) for node in ast.walk(statement))
                is_value = isinstance(statement, ast.Assign | ast.AnnAssign) and was_harmless
                if isinstance(statement, _DEFINITIONS) or (is_value and (with_calls or not calls)):
                    with suppress(Exception):
                        exec(compile(ast.Module([statement], []), "<cell>", "exec"), shell.user_ns)


def _link_cluster() -> None:
    """Link the cluster's read-only folder into the home folder, where clients look for it."""
    with suppress(OSError, KeyError):
        Home.default().run.symlink_to(os.environ[CLUSTER_FOLDER])


def restore_login() -> None:
    """Undo `kubectl config` edits in the kernel's copy, which the grader cannot reach."""
    _link_cluster()
    with suppress(OSError):
        restore_kubeconfig(Home.default())


def begin_exercise() -> None:
    """Do in the kernel what a set-up cell would."""
    from schedlab.kube.cluster import Cluster
    from schedlab_grader.practice.graded import GradedLab
    from schedlab_grader.practice.names import provide_names

    restore_login()
    shell: Any = sys.modules["IPython"].get_ipython()
    lab = shell.user_ns["lab"] = GradedLab()
    provide_names(shell.user_ns, Cluster(Home.default()), lab=lab)


def _limit(plan: dict[str, Any]) -> None:
    # Not RLIMIT_AS: kubectl reserves far more addresses than it uses.
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_DATA: plan["memory"]}
    linux = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    # Anywhere else, this would count all of the instructor's processes too.
    if plan["has_namespaces"] and linux >= (5, 14):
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
    _link_cluster()
    if not plan["has_namespaces"]:  # The machine's /tmp is not for the kernel.
        with suppress(OSError):
            (scratch := Path.home() / ".tmp").mkdir(exist_ok=True)
            os.environ["TMPDIR"] = str(scratch)
    gc.disable()  # Imports make many objects and little garbage.
    from ipykernel.kernelapp import IPKernelApp

    from schedlab_grader.practice.graded import GradedLab
    from schedlab_grader.practice.grader_requests import Requester

    for name in _PRELOADED:
        import_module(name)
    folder, earlier = Path(plan["folder"]), plan["earlier_folders"]
    if not earlier and not os.path.lexists(folder):
        shutil.copytree(plan["files"], folder)
    if not folder.is_dir():
        folder.unlink(missing_ok=True)
        folder.mkdir()
    os.chdir(folder)
    sys.path.append(plan["folder"])
    # The grader reads this only to learn why a start failed.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    app: Any = IPKernelApp.instance(ignore_cwd=True)
    app.initialize(["-f", plan["connection"], "--HistoryManager.enabled=False"])
    shell_lines.do_without_terminals()
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    gc.enable()

    # Only now, so that no file of the student's can configure the kernel or fill its folders.
    if earlier:
        kept_files.copy_files(earlier, folder)
        kept_files.close_folders(earlier)
    GradedLab.grader = Requester(socket.socket(fileno=plan["requests"])).ask

    line = socket.socket(fileno=plan["line"])
    host, port = json.loads(line.recv(1024))
    if plan["has_namespaces"]:
        folders = kept_files.open_folders(folder)
        with socket.create_server((host, port)) as listener:
            socket.send_fds(line, [b"."], [listener.fileno(), *folders])
        kept_files.close_folders(folders)
    if not os.path.lexists(Home.default().kubeconfig.readlink()):
        restore_login()
    threading.Thread(target=_end_with_the_grader, args=[line], daemon=True).start()
    app.start()


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
