"""The smallest change that lets a pod fit. Each is tried with the filters before it is offered."""

from schedlab.explain.fixes.search import Fix, smallest_fix
from schedlab.explain.fixes.snippet import fix_yaml

__all__ = ["Fix", "fix_yaml", "smallest_fix"]
