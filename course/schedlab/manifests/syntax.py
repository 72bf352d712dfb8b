"""Says why text is not YAML, in terms of the mistakes that people make."""

import re
from itertools import pairwise

import yaml

from schedlab.manifests.document import MAX_DEPTH, Place, Problem, shorten
from schedlab.manifests.pasted import has_content, indent_of

TOO_DEEP = f"The manifest is nested more than {MAX_DEPTH} levels deep. Check its brackets."
TEMPLATE = "A template's {{ placeholder }} is still here. Put the real value in its place."
FRAGMENT = (
    "This is only a part of an object, so it cannot be applied by itself. Put its lines into the "
    "whole manifest, which starts with apiVersion and kind, under %%apply. If they come from "
    '"Smallest fix", copy the cell or command that is offered below them.'
)
_CURLY_FIX = 'YAML does not read curly quotes as quotes. Retype them as straight ones: "like this".'
_DASH_FIX = 'This dash or bullet is not a hyphen. Retype it as "-".'
_CURLY = "“”„‟‘’‚«»"
_DASHES = "–—−‐‑•"
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_COMMENT = re.compile(r"(^|\s)#.*")
_SHELL = re.compile(r"\s*(\$ |!?kubectl |cat +[<>]|EOF$)")
_NO_SPACE = re.compile(r"\s*(?:- +)?([A-Za-z][\w./-]*):([^\s/]\S*)\s*$")
_BLOCK_TEXT = re.compile(r"[:-] +[|>][+-]?\d?\s*$")


def typographic(unquoted: str) -> str | None:
    """Return advice if an unquoted value starts with a curly quote or a dash."""
    if unquoted.startswith(tuple(_CURLY)):
        return _CURLY_FIX
    if unquoted.startswith(tuple(_DASHES)):
        return _DASH_FIX
    return None


def duplicate(key: str, first: Place) -> str:
    return f'"{shorten(key)}" is already on line {first.line}, and only one can count. ' + (
        'Put a line of "---" between two objects.'
        if key in ("apiVersion", "kind")
        else 'Merge the two or, if this begins a new list item, put "- " before it.'
    )


def unprintable(lines: list[str], first_line: int) -> list[Problem]:
    for number, line in enumerate(lines, first_line):
        if found := _UNPRINTABLE.search(line):
            text = f"Column {found.start() + 1} holds the control character U+{ord(found[0]):04X}."
            return [Problem(number, f"{text} Retype the line, or save the file as UTF-8 text.")]
    return []


def lost_indentation(lines: list[str], first_line: int) -> list[Problem]:
    """Return one problem if every line of the manifest starts at the margin."""
    content = [(n, line) for n, line in enumerate(lines, first_line) if has_content(line)]
    if any(indent_of(line) for _, line in content):
        return []
    for (_, above), (number, line) in pairwise(content):
        if above.rstrip() in ("metadata:", "spec:") and not line.startswith(("---", "spec:")):
            text = (
                f'The indentation is lost: "{shorten(line)}" belongs under "{above.rstrip()}". '
                "Copy the manifest again, or indent each field two spaces more than its parent."
            )
            return [Problem(number, text)]
    return []


def explain(error: yaml.MarkedYAMLError, lines: list[str], first_line: int) -> list[Problem]:
    """Turn a parser's error into problems. Known causes come first: its mark is often late."""
    if lines and lines[0].strip() == "spec:" and any(line[:2] in ("+ ", "- ") for line in lines):
        return [Problem(first_line, FRAGMENT)]  # A fix's change, with its signs.
    is_json = any(line.strip() == "{" or line.startswith('{"') for line in lines[:5])
    found = [
        Problem(index + first_line, fault)
        for index, code in _code_lines(lines)
        if (fault := _known_fault(code, is_json))
    ]
    if found:
        return found
    index, text = _at_the_parsers_mark(error, lines)
    return [Problem(index + first_line, text)]


def _code_lines(lines: list[str]) -> list[tuple[int, str]]:
    """Return (index, line without its comment) for each line outside a `|` block."""
    code = []
    block_indent = None
    for index, line in enumerate(lines):
        if block_indent is not None and (not line or indent_of(line) > block_indent):
            continue
        code.append((index, line if line.startswith("\t") else _COMMENT.sub("", line)))
        block_indent = indent_of(line) if _BLOCK_TEXT.search(code[-1][1]) else None
    return code


def _known_fault(code: str, is_json: bool) -> str | None:
    stripped = code.strip()
    if "\t" in code[: _key_column(code)] and not is_json:
        return "This line is indented with a tab. YAML allows only spaces: use two a level."
    if any(quote in code.replace("’s", "") for quote in _CURLY):
        return _CURLY_FIX
    if stripped.startswith(tuple(_DASHES)):
        return _DASH_FIX
    if stripped.startswith(("//", "/*")):
        return 'This is not a comment in YAML or JSON. Delete it, or start it with "#".'
    if stripped.startswith("%%apply"):
        return 'A cell has only one %%apply, at its top. Put "---" here, between the objects.'
    if _SHELL.match(code):
        return f'"{shorten(stripped)}" is for a shell. Delete it, and keep only the manifest.'
    if re.match(r"apiVersion: \S+ +kind:", stripped):
        return "The line breaks are lost. Copy the manifest again, with one field a line."
    if "{{" in code and not is_json:
        return TEMPLATE
    if (found := _NO_SPACE.match(code)) and not stripped.startswith("-"):
        return f'Put a space after the colon: "{found[1]}: {shorten(found[2])}".'
    if re.match(r"-[A-Za-z]\w*:( |$)", stripped):
        return f'Put a space after the hyphen: "- {shorten(stripped[1:])}".'
    return None


def _key_column(line: str) -> int:
    return len(line) - len(line.lstrip(" \t-"))


def _at_the_parsers_mark(error: yaml.MarkedYAMLError, lines: list[str]) -> tuple[int, str]:
    problem, context = error.problem or "", error.context or ""
    last = len(lines) - 1
    index = min(error.problem_mark.line if error.problem_mark else 0, last)
    start = min(error.context_mark.line, last) if error.context_mark else index
    if "nesting" in problem:
        return index, TOO_DEEP
    if "flow" in context:
        return start, "A [ or { here is not closed, or a comma is missing after it. Add it."
    for earlier, code in _code_lines(lines[: index + 1]):
        value = code.partition(": ")[2].strip() or code.strip(" -")
        if value[:1] in ('"', "'") and value.count(value[0]) == 1:
            return earlier, f"The quote in {shorten(value)} is not closed. Add the closing quote."
    above = next((i for i in range(index - 1, -1, -1) if has_content(lines[i])), index)
    if "simple key" in context:
        return start, _not_a_field(lines[start])
    if "mapping values" in problem:
        if lines[index].count(": ") > 1:
            return index, 'There are two ": " here. Put one field on a line, or quote the value.'
        if ":" not in lines[above]:
            return above, _not_a_field(lines[above])
    if "block" in context or "mapping values" in problem:
        return index, (
            f'"{shorten(lines[index].strip())}" does not line up with the lines above. '
            "Fields of one parent start in the same column, and so do the hyphens of one list."
        )
    return index, f"This is not valid YAML: {problem}. If it is meant as text, put it in quotes."


def _not_a_field(line: str) -> str:
    return (
        f'"{shorten(line.strip())}" is not a field. '
        'Write it as "name: value", or delete it if it is not part of the manifest.'
    )
