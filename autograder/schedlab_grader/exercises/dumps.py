"""A lab's dump. It may hold secrets, so only the copy that is made of it leaves the lab."""

import json
import lzma
from pathlib import Path
from typing import Any

from schedlab.backends.spec import Blueprint
from schedlab.errors import InputError
from schedlab.files import Format

FORMAT = Format(1, "Fetch the notebook again, and copy your answers into it.")
# It takes the dump's place in a notebook, in an exam, and on the way to a grader.
COPY_FILE = "cluster-copy.json.xz"


def read_copy(folder: Path, dump: str) -> tuple[Blueprint, list[str]]:
    """Return the copy of a dump in the lab's folder, and what the copy lacks."""
    if not isinstance(dump, str) or dump in ("", "..") or Path(dump).name != dump:
        raise InputError(
            f'Give the dump by its name alone, such as dump="cluster.json", not {dump!r}. '
            "Put it beside exercises.py."
        )
    if (folder / dump).exists():
        from schedlab.copies import copy_of_dump

        copy = copy_of_dump(folder / dump)
        if not copy.blueprint.workers:
            raise InputError(f"{folder / dump} has no workers, and a lab needs one.")
        return copy.blueprint, copy.notes
    if not (folder / COPY_FILE).is_file():
        raise InputError(f"The lab's dump {folder / dump} is missing. Put it beside exercises.py.")
    name, packed = "The lab's copy of a cluster", (folder / COPY_FILE).read_bytes()
    try:
        return FORMAT.load(name, lambda: json.loads(lzma.decompress(packed)), stored_blueprint), []
    except lzma.LZMAError as error:
        raise FORMAT.damaged(name) from error


def packed_copy(blueprint: Blueprint) -> bytes:
    return lzma.compress(FORMAT.dumps(as_stored(blueprint)).encode(), preset=1)


def as_stored(blueprint: Blueprint) -> dict[str, Any]:
    return {"objects": list(blueprint.objects()), "is_copy": blueprint.is_copy}


def stored_blueprint(stored: dict[str, Any]) -> Blueprint:
    return Blueprint.of(stored["objects"], is_copy=stored["is_copy"])
