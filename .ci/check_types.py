"""Runs mypy once, on both packages and on every lab.

Many labs have a file of the same name, which they import as a top-level module. mypy allows one
module of a name, so it gets a copy in which each lab is a package with relative imports.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

copies = Path(".mypy_cache/copies/typed_labs")
shutil.rmtree(copies, ignore_errors=True)
for exercises in Path("labs").rglob("exercises.py"):
    files = list(exercises.parent.glob("*.py"))
    neighbours = "|".join(file.stem for file in files)
    package = copies / f"lab_{exercises.parent.name.replace('-', '_')}"
    package.mkdir(parents=True)
    for file in files:
        text = re.sub(rf"(?m)^from ({neighbours}) ", r"from .\1 ", file.read_text())
        (package / file.name).write_text(text)

packages = ["-p", "schedlab", "-p", "schedlab_grader", "-p", "typed_labs"]
command = [sys.executable, "-m", "mypy", *packages]
sys.exit(subprocess.call(command, env=os.environ | {"MYPYPATH": str(copies.parent)}))
