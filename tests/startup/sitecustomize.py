"""Halves the start of other people's programs, which the tests run some hundred times.

jsonschema would import an optional parser that takes over a second to build, and that none of
them uses. Our own commands start just as they do for users.
"""

import gc
import sys
from pathlib import Path

if any(Path(word).name in ("nbgrader", "alembic") for word in sys.orig_argv[:2]):
    sys.modules["rfc3987_syntax"] = None
    gc.set_threshold(50_000)
