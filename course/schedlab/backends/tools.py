"""The pinned programs: where they are, and fetching those that are missing."""

import hashlib
import json
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from schedlab.backends.home import read_json
from schedlab.errors import ClusterError
from schedlab.rules.layout import KUBERNETES_VERSION

_SERVER = f"kubernetes-server={KUBERNETES_VERSION}"
PACKAGES = {
    "etcd": "etcd=3.4.16",  # Newer ones take other flags.
    "kube-apiserver": _SERVER,
    "kube-scheduler": _SERVER,
    "kube-controller-manager": _SERVER,
    "kubectl": f"kubernetes-client={KUBERNETES_VERSION}",
    "kind": "kubernetes-kind=0.31.0",
    "bwrap": "bubblewrap=0.11.1",
}
_RECEIPT = "schedlab-receipt.json"


def cache_folder() -> Path:
    if chosen := os.environ.get("SCHEDLAB_CACHE"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("schedlab")


def _offline_folder() -> Path | None:
    chosen = os.environ.get("SCHEDLAB_BIN")
    return Path(chosen).expanduser().absolute() if chosen else None


def locations() -> dict[str, str]:
    """The variables with which a process in another folder finds the same programs."""
    return {"SCHEDLAB_CACHE": str(cache_folder()), "SCHEDLAB_BIN": str(_offline_folder() or "")}


def _prefix(package: str) -> Path:
    return cache_folder() / f"{package.replace('=', '-')}-{sys.platform}-{platform.machine()}"


def provided(name: str) -> Path | None:
    """The program in SCHEDLAB_BIN, which wins over any other."""
    folder = _offline_folder()
    return folder / name if folder and (folder / name).is_file() else None


def program(name: str) -> Path:
    """Where the program is, once `install` has returned."""
    return provided(name) or _prefix(PACKAGES[name]) / "bin" / name


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_sound(name: str, thorough: bool) -> bool:
    if provided(name):
        return True
    path, receipt = program(name), read_json(_prefix(PACKAGES[name]) / _RECEIPT).get(name)
    return (
        receipt is not None
        and os.access(path, os.X_OK)
        and path.stat().st_size == receipt["size"]
        and (not thorough or _digest(path) == receipt["sha256"])
    )


def damaged(names: Iterable[str], *, thorough: bool = False) -> list[str]:
    """The programs that are missing or corrupt. Only a thorough look reads their contents."""
    return [name for name in names if not _is_sound(name, thorough)]


def install(names: Iterable[str], *, thorough: bool = False) -> None:
    """Fetch whichever of these programs the cache lacks. A sound cache needs no network."""
    wanted = damaged(names, thorough=thorough)
    if not wanted:
        return
    if folder := _offline_folder():
        raise ClusterError(
            f"SCHEDLAB_BIN is {folder}, which lacks {', '.join(wanted)}. "
            "Put them there, or unset SCHEDLAB_BIN to download them."
        )
    from filelock import FileLock

    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        with FileLock(cache_folder() / "install.lock"):
            # Whoever held the lock before us may have done the work.
            _fetch({PACKAGES[name] for name in damaged(wanted, thorough=thorough)})
    except OSError as error:
        raise ClusterError(
            f"Cannot install {', '.join(wanted)} in {cache_folder()}: {error.strerror}. "
            "Fix that, or set SCHEDLAB_CACHE to a folder with 600 MB free."
        ) from error


def _fetch(packages: set[str]) -> None:
    if not packages:
        return
    scratch = cache_folder() / "downloads"
    prefixes = {package: _prefix(package) for package in packages}
    try:
        for folder in (scratch, *prefixes.values()):
            shutil.rmtree(folder, ignore_errors=True)
        _download(scratch, prefixes)
        for package, prefix in prefixes.items():
            _write_receipt(package, prefix)
    except BaseException:
        for prefix in prefixes.values():
            shutil.rmtree(prefix, ignore_errors=True)
        raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _download(scratch: Path, prefixes: dict[str, Path]) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

    job = json.dumps({package: str(prefix) for package, prefix in prefixes.items()})
    command = [sys.executable, "-P", "-m", "schedlab.backends.download", str(scratch), job]
    columns = TextColumn("{task.description}"), BarColumn(), DownloadColumn()
    failure = "the download was stopped"
    # In a process of its own, which Ctrl-C can end at once and a kernel's event loop cannot upset.
    with (
        Progress(*columns, console=Console(stderr=True)) as progress,
        subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as child,
    ):
        names = ", ".join(sorted(package.split("=")[0] for package in prefixes))
        bar = progress.add_task(f"Fetching {names} (once)", total=None)
        try:
            for message in map(json.loads, child.stdout or []):
                failure = message.pop("error", failure)
                progress.update(bar, **message)
        except BaseException:
            child.kill()
            child.wait()
            raise
    if child.returncode:
        raise ClusterError(
            f"Could not fetch {names} from conda-forge: {failure}\n"
            "Check the network and the free disk space, then run `schedlab install`. "
            "With no network, set SCHEDLAB_CACHE to a copy of a filled cache."
        )


def _write_receipt(package: str, prefix: Path) -> None:
    receipt = {}
    for path in (prefix / "bin").iterdir():
        if PACKAGES.get(path.name) == package:
            receipt[path.name] = {"size": path.stat().st_size, "sha256": _digest(path)}
        else:
            path.unlink()  # The packages bring 150 MB of programs that we never run.
    (prefix / _RECEIPT).write_text(json.dumps(receipt))
