"""Running the product's commands as a user would."""

import os
import re
import subprocess
import sys
from pathlib import Path

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"


def run(program, *arguments, check=True, **options):
    done = subprocess.run(
        [BIN / program, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert not check or done.returncode == 0, f"{arguments}\n{done.stdout}\n{done.stderr}"
    return done


def schedlab(*arguments, **options):
    return run("schedlab", *arguments, **options)


def kubectl(cluster, *arguments, **options):
    return run(cluster.connection.home.kubectl, *arguments, **options)


def write_guides_lab(name, course):
    """Write the files of a lab that docs/instructors/writing-labs.md shows."""
    page = (DOCS / "instructors/writing-labs.md").read_text()
    for path, text in re.findall(rf"(?ms)^`(labs/{name}/\S+)`\n\n````\w+\n(.*?)^````$", page):
        (course / path).parent.mkdir(parents=True, exist_ok=True)
        (course / path).write_text(text)
    return course


def shell_blocks(page):
    return re.findall(r"(?ms)^```sh\n(.*?)^```$", page.read_text())


def run_documented(page, **options):
    """Run a page's `sh` blocks as one script, and return what it printed."""
    script = "".join(shell_blocks(page))
    assert script
    variables = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    return run("/bin/sh", "-ec", script, env=variables, **options).stdout
