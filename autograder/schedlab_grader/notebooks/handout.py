"""The files that a notebook carries in its metadata, so that it works alone in any folder.

They are for a student's own feedback. Marking never reads them.
"""

import atexit
import re
import shutil
import tempfile
from base64 import b64decode, b64encode
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path, PurePosixPath
from typing import Any

from nbformat import NotebookNode, from_dict, writes

from schedlab.errors import InputError
from schedlab.files import Format, write_new
from schedlab.rules.objects import dig
from schedlab_grader.notebooks.build import build_notebook, require_plain_name
from schedlab_grader.notebooks.source import LabSource, shipped_folder

# Stored as metadata.schedlab.handout.format.
FORMAT = Format(1, "Download the notebook again under another name, and copy your answers into it.")
# Every student hands these back in, within the limit of a submission.
MAX_MIB = 20
_NAME = "The set of files that this notebook carries"

_unpacked: dict[object, Path] = {}


def student_files(lab: LabSource) -> dict[str, bytes]:
    """Return the lesson, the code with all that it imports, and the data that its code names.

    Anything else in the folder may be the instructor's notes, or a copy of the answers.
    """
    paths = lab.student_paths
    code = "".join(path.read_text("utf-8", "replace") for path in paths if path.suffix == ".py")
    own = [Path(path.name) for path in paths]
    found = (path.relative_to(lab.folder) for path in sorted(lab.folder.rglob("*")))
    named = (name for name in found if _goes_out(name, own, code) and not lab.is_dump(name))
    chosen = [name for name in named if (lab.folder / name).is_file()]
    try:
        _require_small(sum((lab.folder / name).stat().st_size for name in chosen), lab.name)
        files = {name.as_posix(): (lab.folder / name).read_bytes() for name in chosen}
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
    return lab.with_copy_for_dump(files)


def _goes_out(name: Path, own: list[Path], code: str) -> bool:
    if any(part.startswith((".", "__pycache__")) for part in name.parts):
        return False
    if "answers.md" in name.name or name.parts[0].startswith("answers."):
        return False
    if name in own or name.suffix == ".py":
        return name in own
    # A file or folder by its name, or a file by its suffix, as in "*.yaml" and f"{key}.yaml".
    named = rf"""["'/]{re.escape(name.parts[0])}["'/]"""
    if name.suffix and len(name.parts) == 1:
        named += rf"""|[*}}]{re.escape(name.suffix)}["']"""
    return bool(re.search(named, code))


def _require_small(size: int, name: str) -> None:
    if size > MAX_MIB * 2**20:
        raise InputError(
            f"The files of {name} have {size:,} bytes, and a notebook carries at most {MAX_MIB} "
            "MiB. Make its data files smaller."
        )


def build_handout(lab: LabSource, *, solutions: bool = False) -> NotebookNode:
    """Build the lab's notebook, with its files unless the package has them."""
    files = {} if lab.folder.parent == shipped_folder() else student_files(lab)
    return with_files(build_notebook(lab, solutions=solutions), files)


def write_lab(lab: LabSource, folder: Path, *, solutions: bool = False) -> tuple[Path, bool]:
    """Write `folder`/<lab>/<lab>.ipynb if it is missing. Return its path, and whether it was."""
    path = folder / lab.name / f"{lab.name}.ipynb"
    if path.exists():
        return path, False
    return path, write_new(path, writes(build_handout(lab, solutions=solutions)) + "\n")


def with_files(notebook: NotebookNode, files: Mapping[str, bytes]) -> NotebookNode:
    """Return a copy that carries these files, by their paths in the lab's folder, and no others."""
    copy = without_files(notebook)
    if files:
        _require_small(sum(map(len, files.values())), copy.metadata.schedlab.lab)
        encoded = {name: b64encode(data).decode() for name, data in sorted(files.items())}
        copy.metadata.schedlab.handout = from_dict({"format": FORMAT.version, "files": encoded})
    return copy


def without_files(notebook: NotebookNode) -> NotebookNode:
    """Return a copy that carries no files."""
    copy = deepcopy(notebook)
    copy.metadata.get("schedlab", {}).pop("handout", None)
    return copy


def carried_files(notebook: Mapping[str, Any]) -> dict[str, bytes]:
    """Return what `with_files` put in. The notebook may be plain JSON from any file."""
    if (stored := dig(notebook, "metadata", "schedlab", "handout")) is None:
        return {}
    return FORMAT.load(_NAME, lambda: stored, _decoded)


def _decoded(stored: dict[str, Any]) -> dict[str, bytes]:
    for path in map(PurePosixPath, stored["files"]):
        if path.is_absolute() or ".." in path.parts:
            raise ValueError(f"{path} leaves the folder")
    return {name: b64decode(text, validate=True) for name, text in stored["files"].items()}


def unpack(name: str, files: Mapping[str, bytes]) -> Path:
    """Return a folder that has the files in labs/`name`, and lasts as long as this process."""
    require_plain_name(name)
    key = name, *files.items()
    if key not in _unpacked or not _unpacked[key].is_dir():
        try:
            root = Path(tempfile.mkdtemp(prefix="schedlab-handout-"))
            atexit.register(shutil.rmtree, root, ignore_errors=True)
            for file, data in files.items():
                path = root / "labs" / name / file
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
        except (ValueError, FileExistsError, IsADirectoryError, NotADirectoryError) as error:
            raise FORMAT.damaged(_NAME) from error
        except OSError as error:
            raise InputError(
                f"Cannot unpack the notebook's files: {error.strerror}. Make room in the "
                "temporary folder, or set TMPDIR to another."
            ) from error
        _unpacked[key] = root
    return _unpacked[key]
