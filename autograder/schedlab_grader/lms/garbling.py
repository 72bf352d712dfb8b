"""Tells names that were read in the wrong encoding from real ones."""

import re

# In place of ł, ą, ż and the like. No name has one, whatever the file's encoding.
_SIGNS = "£¥¯³¹¼¾¿"
_SIGN_IN_A_NAME = re.compile(f"[{_SIGNS}][a-z]|[a-z][{_SIGNS}]")
_NOT_WESTERN = re.compile(
    r"""
    [\x80-\x9f]                                     # Bytes that Windows-1252 does not have
    | [^\0-\x7f\xa0]{3}                             # Other scripts: Èâàí for Иван
    | (?<![^\s,;"])[^\0-\x7f\xa0]{2}(?![\w'’])      # Their shortest names: Àî for 李
    | [a-z][À-ÞŠŽŒŸ‡ˆ‰‹›†ƒ] | [ƒˆ‰‹›†‡˜] | \w“[a-z] # Mac Roman and Shift JIS: JosŽ for José
    | [A-Za-z][¡-©«-³µ¶¸-¿][a-z] | [a-z]{2}º        # Romanian: Mureº for Mureş
    | [œŒ](?![uiU])[a-z] | ñ[cks](?!h)              # Polish: Wiœniewski, Kamiñski
    | ø[áéíì] | ì[kmnr] | È(?!ve)[a-z]{2}           # Czech: Dvoøák, Nìmec, Èerný
    | iæ\b | [a-z]õ\b                               # Croatian and Hungarian: Petroviæ, Gergõ
    | yþ | Þah | ý[lz] | oð(an|lu) | Ý[bls]         # Turkish: Ayþe, Yýlmaz, Erdoðan
    """,
    re.VERBOSE,
)


def is_garbled(cell: str) -> bool:
    """Whether the harm was done before the file was saved."""
    if "\ufffd" in cell or "??" in cell or _SIGN_IN_A_NAME.search(cell):
        return True
    try:
        return cell.encode("cp1252").decode() != cell  # UTF-8 that was once read as Windows-1252.
    except UnicodeError:
        return False


def misread_part(text: str) -> re.Match[str] | None:
    """In text that was read as Windows-1252, a spelling that shows it to be something else."""
    return _NOT_WESTERN.search(text) or _SIGN_IN_A_NAME.search(text)
