"""`connect()`, and what it sets up inside a notebook."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from kubernetes.client.api_client import ApiClient
from kubernetes.config import kube_config

from schedlab.backends import lifecycle
from schedlab.backends.home import Home
from schedlab.backends.spec import ClusterSpec
from schedlab.errors import InputError, SchedlabError
from schedlab.kube.cluster import Cluster
from schedlab.kube.connection import tell
from schedlab.kube.verbs.apply import apply_manifest
from schedlab.rules.objects import dig
from schedlab.ui.cell_slips import forgive_slips
from schedlab.ui.client_output import fold_client_models, shorten_client_errors
from schedlab.ui.dumps import show_explanations

# A grader starts its kernels with this, so that the scripts which a cell runs know too.
GRADING = "SCHEDLAB_GRADING"


class Context(NamedTuple):
    """Which cluster `connect()` means, and for whom."""

    home: Home
    # The cluster is then the grader's to start and stop, and widgets become pictures.
    is_graded: bool


_chosen: Context | None = None


def context() -> Context:
    return _chosen or Context(Home.default(), bool(os.environ.get(GRADING)))


def use_context(chosen: Context) -> None:
    """Set the cluster that `connect()` means, since a notebook's cells cannot be handed one."""
    global _chosen
    _chosen = chosen


def is_run_by_nbgrader() -> bool:
    return bool(os.environ.get("NBGRADER_EXECUTION"))


def is_validating() -> bool:
    return os.environ.get("NBGRADER_EXECUTION") == "validate"


def session_notebook() -> Path | None:
    """Return the notebook that Jupyter started this kernel for, if the file is still there."""
    path = Path(os.environ.get("JPY_SESSION_NAME", ""))
    return path if path.suffix == ".ipynb" and path.is_file() else None


def deleted_cells() -> list[str]:
    """Return the ids of the cells deleted since the last run, as JupyterLab sent them."""
    request = getattr(current_shell(), "parent_header", None)
    deleted = dig(request, "metadata", "deletedCells")
    return list(map(str, deleted)) if isinstance(deleted, list) else []


class RunningCell(NamedTuple):
    """The cell that is running. Its fields are named as in IPython's `pre_run_cell` event."""

    raw_cell: str
    cell_id: str | None


def running_cell() -> RunningCell | None:
    request = getattr(current_shell(), "parent_header", None)
    code = dig(request, "content", "code")
    return RunningCell(code, dig(request, "metadata", "cellId")) if code else None


def current_shell() -> Any:
    """Return the running IPython shell, or None, without importing IPython to find out."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def connect(backend: str | None = None) -> Cluster:
    """The practice cluster, started now if none is running.

    In a notebook this also adds the `%%apply` cell magic, and points `!kubectl` and the
    `kubernetes` client's defaults at the cluster.
    """
    home, is_graded = context()
    if not is_graded:
        bring_up(home, backend=backend)
    cluster = Cluster(home, revives=not is_graded)
    if shell := current_shell():
        _attach(shell, cluster)
        if not is_graded:
            _recover_before_each_cell(shell, home)
    return cluster


def bring_up(home: Home, wanted: ClusterSpec | None = None, *, backend: str | None = None) -> None:
    def show(step: str) -> None:
        # Without containers, a cluster is up before its steps could be read.
        if home.spec().runs_containers:
            print(f"{step} ...", flush=True)

    # A lab that needs other nodes is no fault, so that news is not shown in red.
    lifecycle.up(home, wanted, backend=backend, say=print if wanted else tell, step=show)


def _attach(shell: Any, cluster: Cluster) -> None:
    # For the programs that `!` starts.
    os.environ.update(cluster.connection.home.variables())
    if (scripts := str(Path(sys.executable).parent)) not in os.get_exec_path():
        os.environ["PATH"] += f"{os.pathsep}{scripts}"
    bypassed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    if "127.0.0.1" not in bypassed:
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = f"{bypassed},127.0.0.1".lstrip(",")
    # The client read KUBECONFIG when it was imported, which may have been before now.
    kube_config.KUBE_CONFIG_DEFAULT_LOCATION = str(cluster.kubeconfig)
    ApiClient.set_default(cluster.api_client)

    def apply(line: str, cell: str) -> object:
        """Apply the YAML in this cell to the cluster. Usage: %%apply [-n NAMESPACE]"""
        match line.split():
            case []:
                return apply_manifest(cluster.connection, cell, "default", first_line=2)
            case ["-n" | "--namespace", namespace]:
                return apply_manifest(cluster.connection, cell, namespace, first_line=2)
        raise InputError("%%apply takes only `-n NAMESPACE`. The YAML starts on the next line.")

    shell.register_magic_function(apply, "cell")
    forgive_slips(shell)
    shorten_client_errors(shell)
    fold_client_models(shell)
    show_explanations(shell)


def _recover_before_each_cell(shell: Any, home: Home) -> None:
    """Restart a crashed cluster before each cell, since `!kubectl` bypasses our client."""

    def recover_cluster(info: object) -> None:
        if not home.is_running() and (home.has_crashed() or home.is_supervised()):
            try:
                lifecycle.up(home, say=tell)
            except SchedlabError as error:
                tell(str(error))

    on_event(shell, "pre_run_cell", recover_cluster)


def on_event(shell: Any, event: str, callback: Callable[[Any], None]) -> None:
    """Register an IPython callback, in place of the one from an earlier run of the same cell."""
    for known in list(shell.events.callbacks[event]):
        if getattr(known, "__qualname__", "") == callback.__qualname__:
            shell.events.unregister(event, known)
    shell.events.register(event, callback)
