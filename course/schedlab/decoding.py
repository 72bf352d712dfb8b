"""Turns the bytes of a user's file into text."""

from codecs import BOM_UTF8
from typing import NamedTuple

# Latin-1 accepts any bytes, so Beautiful Soup never goes on to a declaration in the text or to a
# statistical guess, which reads Peña as Peńa. What Windows-1252 lacks becomes a control character.
_ENCODINGS = ("utf-8", "windows-1252", "iso-8859-1")


class Decoded(NamedTuple):
    text: str
    encoding: str


def decode(data: bytes) -> Decoded:
    """Decode the bytes by their byte-order mark, or else as UTF-8, or else as Windows-1252."""
    from bs4.dammit import UnicodeDammit  # Slow to import, and most manifests are text already.

    if data in (b"", BOM_UTF8):  # Beautiful Soup would log that it could not decode them.
        return Decoded("", "utf-8")
    found = UnicodeDammit(data, user_encodings=_ENCODINGS)
    return Decoded(found.unicode_markup or "", found.original_encoding or "")
