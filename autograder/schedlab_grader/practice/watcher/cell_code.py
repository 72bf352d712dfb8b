"""The names that a cell's code defines and uses."""

import ast
import re
from functools import lru_cache
from typing import NamedTuple

from IPython.core.inputtransformer2 import TransformerManager

_SHELL_VARIABLE = re.compile(r"[{$]([A-Za-z_]\w*)")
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
