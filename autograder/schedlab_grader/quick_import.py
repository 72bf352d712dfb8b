"""Saves two seconds in each process that reads notebooks.

nbformat imports jsonschema, which imports rfc3987_syntax, which builds some thirty parsers of web
addresses. No notebook's schema uses them.
"""

import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

_PARSERS = "rfc3987_syntax"


def import_jsonschema() -> None:
    """jsonschema keeps all of its checks, and loads the parsers when one first needs them."""
    if _PARSERS in sys.modules or not find_spec(_PARSERS):
        return
    deferred = sys.modules[_PARSERS] = ModuleType(_PARSERS)
    vars(deferred)["is_valid_syntax"] = lambda *args: import_module(_PARSERS).is_valid_syntax(*args)
    try:
        import_module("jsonschema")
    finally:
        del sys.modules[_PARSERS]
