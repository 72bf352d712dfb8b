"""Reads the file or folder that `explain -f` is asked about."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from schedlab.decoding import decode
from schedlab.errors import InputError
from schedlab.manifests.document import Document, skipped_note, too_large
from schedlab.manifests.reader import SUFFIXES, read_file, read_manifest

# kube-prometheus, with its CustomResourceDefinitions, has over 5 MiB.
MAX_UNAPPLIED_BYTES = 32 * 2**20
_NODE = re.compile(rb'kind"?: *"?Node(List)?\b')
# Chart.yaml has only an apiVersion, and values.yaml has such keys only further in.
_OBJECT = re.compile(r'^(- )?(kind|metadata):|"(kind|metadata)"\s*:', re.MULTILINE)
_NEEDED_FIRST = ("Namespace", "CustomResourceDefinition")


class Unapplied(NamedTuple):
    documents: list[Document]
    notes: list[str]


def read_unapplied(source: object) -> Unapplied:
    """Read a manifest to explain, or each one in a folder and the folders inside it."""
    if not (isinstance(source, Path) and os.path.isdir(source)):  # noqa: PTH112  It never raises.
        return Unapplied(_documents(source), [])
    files = [file for file in sorted(source.rglob("*")) if file.is_file()]
    named = [file for file in files if file.suffix.lower() in SUFFIXES]
    if sum(file.stat().st_size for file in named) > MAX_UNAPPLIED_BYTES:
        raise too_large(f'"{source}" is', MAX_UNAPPLIED_BYTES)
    manifests = dict.fromkeys(filter(_is_manifest, named))
    if not manifests:
        raise InputError(f'"{source}" has no manifest. Give a folder with .yaml or .json files.')
    documents = _documents(list(manifests))
    documents.sort(key=lambda document: document.body["kind"] not in _NEEDED_FIRST)
    return Unapplied(documents, skipped_note([f'"{f}"' for f in files if f not in manifests]))


def _is_manifest(file: Path) -> bool:
    text = decode(read_file(file, MAX_UNAPPLIED_BYTES)).text
    return file.stem != "kustomization" and bool(_OBJECT.search(text))


def _documents(source: object) -> list[Document]:
    """Read manifests. Refuse one that holds Nodes, since that is a dump."""
    try:
        documents = read_manifest(source, limit=MAX_UNAPPLIED_BYTES)
    except InputError:
        if not _NODE.search(_beginning(source)):
            raise
    else:
        if all(document.body["kind"] != "Node" for document in documents):
            return documents
    raise InputError(
        "This file holds Nodes, so it is a dump of a cluster and not a manifest. "
        "Use: schedlab explain --from FILE, or in Python schedlab.explain_dump(FILE)."
    )


def _beginning(source: object) -> bytes:
    if isinstance(source, str | Path) and os.path.isfile(source):  # noqa: PTH113  Any text is safe.
        with Path(source).open("rb") as file:
            return file.read(MAX_UNAPPLIED_BYTES)
    return source if isinstance(source, bytes) else b""
