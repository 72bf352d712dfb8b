"""Undoes what editors, blogs and chat add to a manifest. Every line keeps its number."""

import re

_LINE_END = re.compile("\r\r?\n|[\r\n\x85\u2028\u2029]")
_WIDE_SPACE = re.compile("[\xa0\u2000-\u200a\u202f\u205f\u3000]")
# Joiners are part of the spelling in some scripts and emoji, but never after ASCII.
_INVISIBLE = re.compile(
    "[\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]"
    "|(?<![^\x00-\x7f])[\u200c\u200d]+"
)
_FENCE = re.compile(r"\s*(`{3,}+|~{3,}+)[^`]*$")
_OPENING = re.compile(r"\s*((apiVersion|kind):[ \t]+\S|\{)")
_YAML_LINE = re.compile(r"\s*(\{|(- +)?\"?[a-z][\w./-]*\"?:(\s|$))")


def tidy(text: str) -> list[str]:
    text = _WIDE_SPACE.sub(" ", _INVISIBLE.sub("", text.removesuffix("\x1a")))
    lines = [line if line.strip() else "" for line in _LINE_END.split(text)]
    first, *blocks = _fenced_blocks(lines)
    tidied = _dedent(first)
    for block in blocks:
        tidied += ["---", *_dedent(block)]
    return tidied


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


def has_content(line: str) -> bool:
    return line.strip()[:1] not in ("", "#")


def _fenced_blocks(lines: list[str]) -> list[list[str]]:
    """Split the lines at code fences, and blank the blocks that hold only prose."""
    # A fence that is deeper than the manifest itself is part of some string in it.
    margin = min((indent_of(line) for line in lines if _OPENING.match(line)), default=0)
    blocks: list[list[str]] = [[]]
    for line in lines:
        if indent_of(line) <= margin and _FENCE.match(line):
            blocks.append([])
        else:
            blocks[-1].append(line)
    is_yaml = [any(map(_YAML_LINE.match, block)) for block in blocks]
    if not any(is_yaml):
        return blocks
    return [b if keep else [""] * len(b) for b, keep in zip(blocks, is_yaml, strict=True)]


def _dedent(lines: list[str]) -> list[str]:
    content = [number for number, line in enumerate(lines) if has_content(line)]
    # A selection often starts at the first word, which leaves that one line without its indent.
    if len(content) > 1 and _OPENING.match(lines[content[0]]):
        first = content.pop(0)
        lines = [*lines[:first], lines[first].lstrip(), *lines[first + 1 :]]
    margin = min((indent_of(lines[number]) for number in content), default=0)
    return [line[min(margin, indent_of(line)) :] for line in lines]
