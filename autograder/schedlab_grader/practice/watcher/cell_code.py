"""What a cell's code says: the names that it defines and uses, and the text behind them."""

import ast
import inspect
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from IPython.core.inputtransformer2 import TransformerManager

from schedlab.backends.spec import MAX_WORKERS, ClusterSpec
from schedlab.rules.layout import CONTROL_PLANE

_COMMENT = re.compile(r"(?m)(^|\s)#.*$")
_SHELL_VARIABLE = re.compile(r"[{$]([A-Za-z_]\w*)")
_FILE_NAME = re.compile(r"[\w./-]+\.(?:ya?ml|json|sh|py)\b")
# Ways to mean nodes without naming them. The largest cluster has every name that any other has.
_LARGEST = ClusterSpec(workers=MAX_WORKERS)
_NODE_SETS = {
    r"\bNODES\b|--all\b|--selector|\s-l\b|in cluster\.nodes\(|list_node": _LARGEST.node_names,
    r"""\bWORKERS\b|\.workers\b|node0?[{%$"']""": _LARGEST.worker_names,
    r"\bCONTROL_PLANE\b": (CONTROL_PLANE,),
}
_MAX_CHARACTERS = 100_000
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


class Names(NamedTuple):
    defined: frozenset[str] = frozenset()
    used: frozenset[str] = frozenset()
    # Inside a function, so they need not exist until it is called.
    used_later: frozenset[str] = frozenset()


@lru_cache(maxsize=1000)
def names_in(source: str) -> Names:
    try:
        tree = ast.parse(TransformerManager().transform_cell(source))
    except (SyntaxError, ValueError, RecursionError):
        return Names()
    functions = [node for node in ast.walk(tree) if isinstance(node, _FUNCTIONS)]
    inner = {id(node) for f in functions for node in ast.walk(f) if node is not f}
    defined, local, used, later = (set[str]() for _ in range(4))
    for node in ast.walk(tree):
        is_inner = id(node) in inner
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            (later if is_inner else used).add(node.id)
        elif name := _bound_by(node):
            (local if is_inner else defined).add(name)
    shell_lines = (line for line in source.splitlines() if line.lstrip().startswith("!"))
    used |= {name for line in shell_lines for name in _SHELL_VARIABLE.findall(line)}
    return Names(frozenset(defined), frozenset(used - defined), frozenset(later - defined - local))


def _bound_by(node: ast.AST) -> str:
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.arg):
        return node.arg
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.ExceptHandler):
        return node.name or ""
    return ""


def full_text(source: str, variables: Mapping[str, object]) -> str:
    """The code without comments, and with the values, functions and files that it refers to."""
    text = _COMMENT.sub("", "\n".join(_with_values(source, variables, set())))
    parts = [text]
    for name in set(_FILE_NAME.findall(text)):
        with suppress(OSError, ValueError):
            if Path(name).is_file() and Path(name).stat().st_size < _MAX_CHARACTERS:
                parts.append(_COMMENT.sub("", Path(name).read_text()))
    parts += [" ".join(nodes) for pattern, nodes in _NODE_SETS.items() if re.search(pattern, text)]
    return "\n".join(parts)


def _with_values(source: str, variables: Mapping[str, object], seen: set[str]) -> Iterator[str]:
    yield source
    names = names_in(source)
    for name in (names.used | names.used_later) - seen:
        seen.add(name)
        value = variables.get(name)
        is_model = type(value).__module__.startswith("kubernetes.client.models")
        with suppress(Exception):  # It is the student's object, and a repr can do anything.
            if is_model or isinstance(value, str | int | list | tuple | set | dict):
                yield (value if isinstance(value, str) else repr(value))[:_MAX_CHARACTERS]
            elif inspect.isfunction(value) and value.__module__ == "__main__":
                yield from _with_values(inspect.getsource(value), variables, seen)
