"""Keeps names from being stored in the wrong encoding."""

import re

from schedlab.decoding import decode
from schedlab.errors import InputError

SAVE_AS = 'Save it as xlsx or as "CSV UTF-8".'
_CODE_PAGES = {
    "cp1252": "Western",
    "cp1250": "Central European",
    "cp1257": "Baltic",
    "cp1254": "Turkish",
    "cp1251": "Cyrillic",
}
# The only spellings that are taken as Windows-1252 without asking. The first line has what the
# other Latin code pages read alike, or as a letter that names hardly use. Each further letter is
# listed where the letter that shares its byte would not stand: Polish ń is never before a vowel.
_WESTERN = re.compile(
    r"""(?ix) [\0-\x7f\xa0áäåéóôöúüß’·°€«»] | (?-i:[šž]) | (?<![a-z])[šž–—…] | (?<=\b[mn])[ªº]
    | ñ(?=[aeiouáéíóú]) | ã(?=[eo]) | õ(?=e) | ç(?=[aouãõ]) | œ(?=u) | í(?![ei]) | à\b
    | (?<=[aeo])ë | (?<![aeiouáí]) (ø(?=[b-df-hj-np-tv]) | è(?=[lnrstv]) | ò\b) | (?<=i)è(?=[rv])"""
)
# In place of ł, ą, ż and the like. No name has one, whatever the file's encoding.
_SIGN_IN_A_NAME = re.compile("[£¥¯³¹¼¾¿][a-z]|[a-z][£¥¯³¹¼¾¿]")


def read_text(data: bytes, encoding: str | None) -> tuple[str, str]:
    """Return the text, and the name of its encoding if that had to be assumed."""
    if encoding:
        try:
            return data.decode(encoding), ""
        except LookupError:
            raise InputError(f'There is no encoding "{encoding}". Try one like cp949.') from None
        except UnicodeError:
            raise InputError(f"It is not valid {encoding}. {SAVE_AS}") from None
    text, found = decode(data)
    if found.startswith("utf") or "\0" in text:
        return text, "" if data.isascii() else found.upper()
    for row, line in enumerate(re.split("\r*\n|\r", text), 1):
        for word in re.findall("[A-Za-z\x80-\x9f\xa1-\uffff]+", line):
            # A word with no ASCII letter is in another script: Иван reads as Èâàí.
            if _WESTERN.sub("", word) or not re.search("^.$|[A-Za-z]", word):
                raise InputError(
                    f"Row {row} is not UTF-8, and could read {_readings(word.encode(found))}. "
                    f"{SAVE_AS} Or give --encoding: one of those, or another such as cp949."
                )
    return text, "Windows-1252"


def _readings(word: bytes) -> str:
    return ", ".join(
        f"{word.decode(name, 'replace')!r} in {name} ({use})" for name, use in _CODE_PAGES.items()
    )


def is_garbled(cell: str) -> bool:
    """Return whether a cell was misread before the file was saved."""
    if "\ufffd" in cell or "??" in cell or _SIGN_IN_A_NAME.search(cell):
        return True
    try:
        return cell.encode("cp1252").decode() != cell  # UTF-8 that was once read as Windows-1252.
    except UnicodeError:
        return False
