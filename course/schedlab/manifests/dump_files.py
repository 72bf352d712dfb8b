"""Finds the files of a dump, in folders and archives, and reads them within one limit."""

import gzip
import io
import os
import re
import sys
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import NamedTuple

from schedlab.decoding import decode
from schedlab.errors import InputError
from schedlab.manifests.document import shorten
from schedlab.manifests.reader import SUFFIXES
from schedlab.rules.objects import Obj
from schedlab.wording import did_you_mean, with_article

MAX_DUMP_MIB = 512
STANDARD_INPUT = Path("-")
_GZIP, _ZIP, _TAR = b"\x1f\x8b", b"PK\x03\x04", re.compile(rb"(?s).{257}ustar(\0|  \0)")

Source = Path | str | bytes | Obj


class DumpFile(NamedTuple):
    # For messages: a path in quotes, or "the dump".
    name: str
    # None if the file was not read, since its name is not that of JSON or YAML.
    content: str | Obj | None
    # Its path within a folder or an archive. None if the user named the file itself.
    inner: PurePath | None = None


def files_of(dump: object) -> Iterator[DumpFile]:
    given = dump if isinstance(dump, list | tuple) else [dump]
    sources = [found for one in given for found in _expanded(one)]
    # Sizes on disk refuse a large dump at once. Pipes and gzip are counted as they are read.
    _Reader().spend(sum(_size(source) for source, inner in sources if _is_wanted(inner)))
    reader = _Reader()
    for source, inner in sources:
        name = "the dump"
        if isinstance(source, Path) and source != STANDARD_INPUT:
            name = f'"{source}"'
        if not _is_wanted(inner):
            yield DumpFile(name, None, inner)
        elif isinstance(source, str | dict):
            yield DumpFile(name, source)
        else:
            yield from reader.files(source, name, inner)


def is_json_or_yaml(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(SUFFIXES)


def _is_wanted(inner: PurePath | None) -> bool:
    return inner is None or is_json_or_yaml(inner.name)


def _expanded(source: object) -> list[tuple[Source, PurePath | None]]:
    if isinstance(source, str) and not re.search(r"[\n{]", source):
        source = Path(source)
    if isinstance(source, os.PathLike):
        path = Path(source).expanduser()
        if path.is_dir():
            files = filter(Path.is_file, sorted(path.rglob("*")))
            return [(file, file.relative_to(path)) for file in files]
        return [(path, None)]
    if isinstance(source, str | bytes | dict):
        return [(source, None)]
    raise InputError(
        f"A dump cannot be {with_article(type(source).__name__)}. Give a file's path, or its text."
    )


def _size(source: Source) -> int:
    if not isinstance(source, Path):
        return len(source)
    if source == STANDARD_INPUT:
        return 0
    try:
        return source.stat().st_size
    except (OSError, ValueError):
        guess = did_you_mean(source.name, (found.name for found in source.parent.glob("*")))
        advice = guess or f" The working folder is {Path.cwd()}."
        raise InputError(f'There is no file "{shorten(str(source))}".{advice}') from None


class _Reader:
    def __init__(self) -> None:
        self._room = MAX_DUMP_MIB * 2**20

    def spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise InputError(
                f"The dump is larger than {MAX_DUMP_MIB} MiB. Unpack any archive, whose logs "
                "count too. Or leave out events and finished pods, and pass both these files:\n"
                "  kubectl get nodes -o json > nodes.json\n"
                "  kubectl get pods -A --field-selector=status.phase!=Succeeded,"
                "status.phase!=Failed -o json > pods.json"
            )

    def files(self, source: Path | bytes, name: str, inner: PurePath | None) -> Iterator[DumpFile]:
        try:
            data = self._unzipped(self._read(source))
            if data.startswith(_ZIP):
                raise InputError(f"Cannot read {name}, a ZIP file. Unpack it, and give the folder.")
            if _TAR.match(data):
                yield from self._members(data)
            else:
                text = decode(data).text
                del data  # A large dump should not be held twice while it is parsed.
                yield DumpFile(name, text, inner)
        except (gzip.BadGzipFile, EOFError, zlib.error, tarfile.TarError):
            raise InputError(
                f"Cannot unpack {name}: it is damaged or cut short. Copy it again."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot read {name}: {error.strerror}.") from None

    def _read(self, source: Path | bytes) -> bytes:
        if isinstance(source, bytes):
            return source
        if source == STANDARD_INPUT:
            return sys.stdin.buffer.read(self._room + 1)
        with source.open("rb") as file:
            return file.read(self._room + 1)

    def _unzipped(self, data: bytes) -> bytes:
        if data.startswith(_GZIP) and len(data) <= self._room:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(self._room + 1)
        self.spend(len(data))
        return data

    def _members(self, data: bytes) -> Iterator[DumpFile]:
        """Yield the files of a tar archive. Nothing is written to disk, and no link is followed."""
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as tar:
            for member in tar:
                if member.isfile() and (file := tar.extractfile(member)):
                    inner, text = PurePath(member.name), None
                    # A Mac's tar adds a ._ file beside each, and a sparse file may be any size.
                    if _is_wanted(inner) and inner.name[:2] != "._" and not member.issparse():
                        self.spend(-member.size)  # It was counted as part of the archive.
                        text = decode(self._unzipped(file.read())).text
                    yield DumpFile(f'"{inner}"', text, inner)
            # Python takes an archive that is cut between two files for a whole one.
            if not data.startswith(bytes(tarfile.BLOCKSIZE), tar.offset):
                raise EOFError
