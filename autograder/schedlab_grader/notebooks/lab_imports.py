"""Runs a lab's Python files, which may import one another.

`sys.path` is left alone, because two labs and a student may each have a `helpers.py`. A lab's code
gets its own `__import__` instead, which looks in the lab's folder first.
"""

import ast
import builtins
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from threading import RLock
from types import ModuleType
from typing import Any

from schedlab.errors import InputError

_NOT_IMPORTABLE = {
    "answers": "students never get it",
    "experiment": "a change to it regrades nobody",
}


class LabImporter:
    """Runs each file of one folder at most once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._stems = {path.stem for path in folder.glob("*.py")}
        self._modules: dict[str, ModuleType] = {}
        # An import inside a function may run in any thread.
        self._lock = RLock()

    def load(self, stem: str) -> ModuleType:
        with self._lock:
            if stem not in self._modules:
                self._run(stem)
            return self._modules[stem]

    def _run(self, stem: str) -> None:
        path = self._folder / f"{stem}.py"
        name = f"schedlab_lab_{re.sub(r'[^a-zA-Z0-9]', '_', self._folder.name)}_{stem}"
        # Dataclasses look their module up in sys.modules.
        module = self._modules[stem] = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        try:
            # Not imported, so that no __pycache__ is left to be handed out or handed in.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except Exception as error:
            del self._modules[stem]
            if isinstance(error, InputError):
                raise
            raise InputError(f"{path} does not load: {error!r}. Fix it and try again.") from error

    def _import(
        self,
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] = (),
        level: int = 0,
    ) -> ModuleType:
        if level == 1 and not name:
            package = ModuleType(self._folder.name)
            vars(package).update({stem: self._neighbour(stem) for stem in fromlist})
            return package
        if level == 1 or (level == 0 and name in self._stems):
            return self._neighbour(name)
        return builtins.__import__(name, globals, locals, fromlist, level)

    def _neighbour(self, stem: str) -> ModuleType:
        if stem in _NOT_IMPORTABLE:
            raise InputError(
                f"{self._folder / stem}.py cannot be imported, because {_NOT_IMPORTABLE[stem]}. "
                "Move the shared code to a file with another name."
            )
        return self.load(stem)


def code_files(folder: Path) -> list[Path]:
    """Return exercises.py, experiment.py and each file that they import, directly or not."""
    unseen = {path.stem: path for path in folder.glob("*.py") if path.is_file()}
    found, wanted = [], ["exercises", "experiment"]
    while wanted:
        if path := unseen.pop(wanted.pop(), None):
            found.append(path)
            wanted += _imported_names(path)
    return sorted(found)


def _imported_names(path: Path) -> Iterator[str]:
    try:
        tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError):
        # Running the file reports the problem.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
        elif isinstance(node, ast.Import | ast.ImportFrom):
            yield from (alias.name for alias in node.names)
