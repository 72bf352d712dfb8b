"""Imports libraries without the parts that take seconds to load and that we never use.

jsonschema builds some thirty parsers of web addresses, which no notebook's schema uses. nbgrader
loads its four Jupyter server extensions, and through them all of nbconvert, before its gradebook.
"""

import sys
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

_EXTENSIONS = ("assignment_list", "course_list", "validate_assignment", "formgrader")


def _call(module: str, function: str, *arguments: Any, **options: Any) -> Any:
    return getattr(import_module(module), function)(*arguments, **options)


def _import_deferring(name: str, functions: dict[str, str]) -> None:
    """Each of these modules is loaded only when its one wanted function is first called."""
    deferred = [module for module in functions if module not in sys.modules]
    for module in deferred:
        stand_in = sys.modules[module] = ModuleType(module)
        vars(stand_in)[functions[module]] = partial(_call, module, functions[module])
    try:
        import_module(name)
    finally:
        for module in deferred:
            del sys.modules[module]


def import_jsonschema() -> None:
    if find_spec("rfc3987_syntax"):
        _import_deferring("jsonschema", {"rfc3987_syntax": "is_valid_syntax"})


def import_nbgrader() -> None:
    import_jsonschema()
    modules = (f"nbgrader.server_extensions.{name}" for name in _EXTENSIONS)
    _import_deferring("nbgrader", dict.fromkeys(modules, "load_jupyter_server_extension"))
