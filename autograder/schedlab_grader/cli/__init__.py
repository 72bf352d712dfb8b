"""The commands for labs and teaching, added to `schedlab` by entry point."""

import re


def printable(text: str) -> str:
    """Remove control characters, so that a student's text cannot steer the terminal."""
    return re.sub(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)
