"""Reads a notebook's file. What a student saved is not trusted, not even to be a notebook."""

import json
from pathlib import Path

from schedlab.decoding import decode
from schedlab.errors import InputError
from schedlab.files import NewerFormat, read_json
from schedlab.rules.objects import dig
from schedlab_grader.notebooks.cells import Notebook

_MAX_CELLS = 1000
_MAX_SOURCE_CHARACTERS = 1_000_000


class Unreadable(InputError):
    """There is nothing here that can be marked."""


def peek_at(path: Path) -> Notebook:
    """Read any file that may be a notebook. One that is missing or damaged has no lab or cells."""
    return Notebook(read_json(path))


def read_source(path: Path) -> Notebook:
    """Read an instructor's notebook with nbformat, so that it can be written again."""
    import nbformat

    try:
        notebook = Notebook(nbformat.read(path, 4))
    except (OSError, ValueError, AttributeError, nbformat.ValidationError) as error:
        raise InputError(f"{path} is missing or damaged. Restore it, and try again.") from error
    notebook.require_known_format()
    return notebook


def parse_notebook(data: bytes) -> Notebook:
    """Read a student's notebook, which still counts if it breaks Jupyter's schema."""
    try:
        stored = json.loads(decode(data).text)
    except (ValueError, RecursionError) as error:
        cause = f"it is not JSON ({error})" if data.strip() else "it is empty"
        raise Unreadable(f"The notebook cannot be read: {cause}.") from None
    if not isinstance(listed := dig(stored, "cells"), list):
        raise Unreadable("The notebook cannot be read: it has no list of cells.")
    if len(listed) > _MAX_CELLS:
        raise Unreadable(f"The notebook has {len(listed)} cells, past the limit of {_MAX_CELLS}.")
    notebook = Notebook(stored)
    try:
        notebook.require_known_format()
    except NewerFormat as error:
        raise Unreadable(str(error)) from None
    if sum(len(cell.source) for cell in notebook.cells) > _MAX_SOURCE_CHARACTERS:
        raise Unreadable(f"The cells hold over {_MAX_SOURCE_CHARACTERS:,} characters, the limit.")
    return notebook
