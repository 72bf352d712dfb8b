"""Atomic writes, and the one way to read a file that outlasts a cluster.

Such a file is JSON with a format number. A missing one reads as None. A newer one raises
`NewerFormat`, and is never touched. A damaged one raises `Damaged`: its owner then stops, or keeps
it at `damaged_path` and begins anew.
"""

import json
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from schedlab.errors import InputError

T = TypeVar("T")


class NewerFormat(InputError):
    """A later release of schedlab wrote the file."""


class Damaged(InputError):
    """The file is not JSON, or lacks what its format promises."""


@dataclass(frozen=True)
class Format:
    version: int
    # The next step for whoever has a damaged file.
    advice: str = "Restore it from a backup."
    # True where version 1 is written without its number.
    is_number_optional: bool = False

    def read(self, path: Path, parse: Callable[[dict[str, Any]], T]) -> T | None:
        """Return what `parse` makes of the file's JSON, or None if there is no file."""
        try:
            data = path.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        return self.load(path, lambda: json.loads(data), parse)

    def load(
        self, name: Path | str, decode: Callable[[], Any], parse: Callable[[dict[str, Any]], T]
    ) -> T:
        """Check the version of what `decode` returns, and parse it. A wrong shape is damage."""
        try:
            stored = decode()
            version = stored.get("format", 1 if self.is_number_optional else None)
            if version > self.version:
                raise self.newer(name, version)
            return parse(stored)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise self.damaged(name) from error

    def dumps(self, content: Mapping[str, Any], indent: int | None = None) -> str:
        return json.dumps({"format": self.version, **content}, indent=indent)

    def newer(self, name: Path | str, version: object) -> NewerFormat:
        return NewerFormat(
            f"{name} is in format {version}, from a newer schedlab. This one reads format "
            f"{self.version}. Upgrade schedlab."
        )

    def damaged(self, name: Path | str) -> Damaged:
        return Damaged(f"{name} is damaged, and cannot be read. {self.advice}")


def damaged_path(path: Path) -> Path:
    """Return a new name under which to keep a damaged file."""
    return path.with_suffix(f".damaged-{time.time_ns()}")


def read_json(path: Path) -> dict[str, Any]:
    """Return the object in a file with no format number, or {} if it is missing or cut short."""
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}


def write_atomic(path: Path, text: str | bytes, mode: int = 0o600) -> None:
    """Write the whole file or none of it. By default only this user can read it."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
            file.write(os.fsencode(text))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def replace_file(path: Path, text: str) -> None:
    """Write a user's file atomically, and keep its permissions."""
    try:
        write_atomic(path, text.encode(), path.stat().st_mode & 0o777 if path.exists() else 0o666)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. It is as it was.") from error


def write_new(path: Path, text: str) -> bool:
    """Write a file that does not exist yet. A full disk leaves no half of one to pass as work."""
    if path.exists() or path.is_symlink():
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            try:
                file.write(text)
                file.flush()
            except OSError:
                path.unlink()
                raise
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Choose another folder."
        ) from error
    return True
