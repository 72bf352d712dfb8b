"""Cells that are not quite what IPython needs. They work, or say what to change."""

import re
from typing import Any

from schedlab.manifests.syntax import FRAGMENT

_MAGIC = re.compile(r"%%(apply|bash|sh)\b")
_YAML = re.compile(r"(apiVersion|kind): +[\w/.]+\s*$")
# No Python starts with a bare name and a colon, apart from `try:`.
_FRAGMENT = re.compile(r"([-+] +)*(?!try)[a-z]\w*:\s*$|- +(key|name): ")
_KUBECTL = re.compile(r"(\$ +)?kubectl +-*[a-z]+[ =]")


def forgive_slips(shell: Any) -> None:
    # First, since IPython's own clean-up drops blank lines, and messages count them.
    if read_cell not in shell.input_transformers_cleanup:
        shell.input_transformers_cleanup.insert(0, read_cell)


def read_cell(lines: list[str]) -> list[str]:
    code = [n for n, line in enumerate(lines) if line.strip() and line.lstrip()[0] != "#"]
    if not code:
        return lines
    start, first = code[0], lines[code[0]].lstrip()
    if _MAGIC.match(first) and start:
        # "#" starts a comment in YAML and the shell too, so every line keeps its number.
        return [f"{first.rstrip()}\n", *lines[:start], *lines[start + 1 :]]
    if first.startswith("%%"):
        if "".join(lines[:start]).strip():
            return _refusal(
                f"{first.split()[0]} must be the cell's first line. Move it to the top."
            )
        return lines
    if _FRAGMENT.match(first) and not any(_YAML.match(line) for line in lines):
        return _refusal(FRAGMENT)
    if _YAML.match(first) or _FRAGMENT.match(first):
        return _refusal("This cell holds YAML. To send it to the cluster, put %%apply above it.")
    for number in code:
        above = "".join(lines[:number])
        if above.count('"""') % 2 or above.count("'''") % 2 or above.endswith("\\\n"):
            continue
        if magic := _MAGIC.match(lines[number]):
            return _refusal(
                f"{magic[0]} takes the whole cell, but it is on line {number + 1}. "
                "Move the code above it to a cell of its own."
            )
        if _KUBECTL.match(lines[number]):
            return _refusal(
                f"Line {number + 1} is a shell command. Start it with an exclamation mark: !kubectl"
            )
    return lines


def _refusal(message: str) -> list[str]:
    return [f"raise __import__('schedlab').InputError({message!r})\n"]
