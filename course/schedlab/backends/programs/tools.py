"""The tool cache: where the pinned programs are, and which of them are missing."""

import hashlib
import json
import os
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from schedlab.backends.programs.platforms import PLATFORMS, this_platform
from schedlab.backends.programs.sources import SOURCES, Source, source_of
from schedlab.errors import ClusterError
from schedlab.files import read_json

_RECEIPT = "schedlab-receipt.json"
GET_ROSETTA = "Run `softwareupdate --install-rosetta --agree-to-license`, and try again."
# The magic number of a 64-bit program for macOS, and then the processor type x86_64.
_INTEL_MACH_O = bytes.fromhex("cffaedfe 07000001")
_TRY_ROSETTA = "arch -x86_64 /usr/bin/true"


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


def _source(name: str, platform: str) -> Source:
    if source := source_of(name, platform):
        return source
    raise ClusterError(f"There is no {name} for {platform}. Put your own build in SCHEDLAB_BIN.")


def _prefix(source: Source, platform: str) -> Path:
    return cache_folder() / f"{source.name}-{source.version}-{PLATFORMS[platform]}"


def provided(name: str, platform: str | None = None) -> Path | None:
    """The program in SCHEDLAB_BIN, which wins over any other, but serves only this machine."""
    folder = _offline_folder() if platform in (None, this_platform()) else None
    return folder / name if folder and (folder / name).is_file() else None


def program(name: str, platform: str | None = None) -> Path:
    """Where the program is, once `install` has returned."""
    platform = platform or this_platform()
    return provided(name, platform) or _prefix(_source(name, platform), platform) / "bin" / name


def is_cached(name: str) -> bool:
    return source_of(name, this_platform()) is not None and program(name).exists()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_sound(name: str, platform: str, thorough: bool) -> bool:
    if provided(name, platform):
        return True
    if not (source := source_of(name, platform)):
        return False
    path, receipt = program(name, platform), read_json(_prefix(source, platform) / _RECEIPT)
    return (
        name in receipt
        and os.access(path, os.X_OK)
        and path.stat().st_size == receipt[name]["size"]
        and (not thorough or _digest(path) == receipt[name]["sha256"])
    )


def damaged(
    names: Iterable[str], platform: str | None = None, *, thorough: bool = False
) -> list[str]:
    """The programs that are missing or corrupt. Only a thorough look reads their contents."""
    return [name for name in names if not _is_sound(name, platform or this_platform(), thorough)]


def install(names: Sequence[str], platform: str | None = None, *, thorough: bool = False) -> None:
    """Fetch whichever of these programs the cache lacks. A sound cache needs no network."""
    platform = platform or this_platform()
    if wanted := damaged(names, platform, thorough=thorough):
        _fetch(wanted, platform, thorough)
    if platform == this_platform() and (intel := lacking_rosetta(names)):
        raise ClusterError(f"{intel} {GET_ROSETTA}")


def lacking_rosetta(names: Iterable[str]) -> str:
    """Say which of these programs this Mac cannot run. conda-forge's may be for Intel."""
    if this_platform() != "osx-arm64":
        return ""
    intel = [name for name in names if _begins_with(program(name), _INTEL_MACH_O)]
    if not intel or subprocess.run(_TRY_ROSETTA, shell=True, capture_output=True).returncode == 0:
        return ""
    return f"This Mac has no Rosetta, and so cannot run the Intel build of {', '.join(intel)}."


def _begins_with(path: Path, header: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(header)) == header


def _fetch(wanted: list[str], platform: str, thorough: bool) -> None:
    if (folder := _offline_folder()) and platform == this_platform():
        raise ClusterError(
            f"SCHEDLAB_BIN is {folder}, which lacks {', '.join(wanted)}. "
            "Put them there, or unset SCHEDLAB_BIN to download them."
        )
    from filelock import FileLock

    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        with FileLock(cache_folder() / "install.lock"):
            # Whoever held the lock before us may have done the work.
            if missing := damaged(wanted, platform, thorough=thorough):
                _replace([_source(name, platform) for name in missing], platform)
    except OSError as error:
        raise ClusterError(
            f"Cannot install {', '.join(wanted)} in {cache_folder()}: {error.strerror}. "
            "Fix that, or set SCHEDLAB_CACHE to a folder with 600 MB free."
        ) from error


def _replace(sources: list[Source], platform: str) -> None:
    """Download these sources into the cache. Each that arrives whole is kept for the next try."""
    from schedlab.backends.programs.progress import download

    scratch = cache_folder() / "downloads"
    prefixes = {source: _prefix(source, platform) for source in sources}
    try:
        for folder in (scratch, *prefixes.values()):
            shutil.rmtree(folder, ignore_errors=True)
        download(prefixes, platform, scratch, lambda source: _write_receipt(source, platform))
    finally:
        unfinished = [prefix for prefix in prefixes.values() if not (prefix / _RECEIPT).exists()]
        for folder in (scratch, *unfinished):
            shutil.rmtree(folder, ignore_errors=True)


def _write_receipt(source: Source, platform: str) -> None:
    prefix = _prefix(source, platform)
    paths = [prefix / "bin" / name for name, its in SOURCES[platform].items() if its == source]
    if missing := [path.name for path in paths if not path.is_file()]:
        raise ClusterError(f"{source} lacks {', '.join(missing)}. Please report this.")
    # The packages bring 150 MB of programs that we never run.
    for path in set((prefix / "bin").iterdir()) - set(paths):
        path.unlink()
    receipt = {path.name: {"size": path.stat().st_size, "sha256": _digest(path)} for path in paths}
    (prefix / _RECEIPT).write_text(json.dumps(receipt))
