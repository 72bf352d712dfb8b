"""The grader's side: it turns an `Access` into the list of paths that nono is to allow."""

import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from schedlab_grader.sandbox.access import Access, python_path
from schedlab_grader.sandbox.probe import probe
from schedlab_grader.sandbox.settings import MIB


@dataclass(frozen=True)
class Nono:
    name = "Seatbelt" if sys.platform == "darwin" else "Landlock"
    has_namespaces = False

    def command(self, access: Access) -> list[str]:
        readable = set(_readable_paths(access.visibility()))
        links = access.root / "imports"
        search_path = _link_imports(links, readable)
        plan = {
            "readable": sorted(map(str, {*readable, links})),
            "writable": [str(folder.resolve()) for folder in (*access.writable, access.sockets)],
            "largest_file": max(access.writable.values()) * MIB,
            "address_file": str(access.address_file),
            "python_path": os.pathsep.join(search_path),
            "grader": os.getpid(),
        }
        (path := access.root / "sandbox.json").write_text(json.dumps(plan))
        # The launcher is not confined, so -s keeps it from loading code out of the kernel's home.
        return [sys.executable, "-s", "-P", "-m", f"{__package__}.launcher", str(path)]


def nono_problem() -> str:
    """Return why this sandbox does not hold here, or nothing."""
    try:
        import nono_py
    except ImportError as error:
        return f"nono-py cannot be loaded: {error}"
    support = nono_py.support_info()
    return probe(Nono()) if support.is_supported else support.details.rstrip(".")


def _readable_paths(is_shown: Mapping[Path, bool]) -> Iterator[Path]:
    """Yield the paths to allow. Landlock cannot mask part of a folder, so that comes in pieces."""
    split = {parent for path, shown in is_shown.items() if not shown for parent in path.parents}

    def pieces(path: Path) -> Iterator[Path]:
        if path not in split:
            yield path
            return
        with suppress(PermissionError):
            for child in path.iterdir():
                # A rule for a link would be a rule for its target.
                if child not in is_shown and not child.is_symlink():
                    yield from pieces(child)

    for path, shown in is_shown.items():
        if shown:
            yield from pieces(path)


def _link_imports(links: Path, readable: set[Path]) -> list[str]:
    """Return a PYTHONPATH that works although some of Python's folders cannot be listed.

    Python lists a folder to import from it, and site-packages holds the labs' solutions. Each such
    folder gets a stand-in, with a link to every entry that may be read.
    """
    shutil.rmtree(links, ignore_errors=True)
    links.mkdir()
    search_path = []
    for number, entry in enumerate(filter(None, [*sys.path, *python_path().split(os.pathsep)])):
        folder = Path(entry).resolve()
        allowed = [path for path in readable if path.parent == folder]
        if allowed and readable.isdisjoint([folder, *folder.parents]):
            (stand_in := links / str(number)).mkdir()
            for path in allowed:
                (stand_in / path.name).symlink_to(path)
            search_path.append(str(stand_in))
    return [*search_path, *filter(None, python_path().split(os.pathsep))]
