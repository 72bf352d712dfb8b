"""Running the product's commands as a user would."""

import subprocess
import sys
from pathlib import Path

BIN = Path(sys.executable).parent


def run(program, *arguments, check=True, **options):
    done = subprocess.run(
        [BIN / program, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert not check or done.returncode == 0, f"{arguments}\n{done.stdout}\n{done.stderr}"
    return done


def schedlab(*arguments, **options):
    return run("schedlab", *arguments, **options)


def kubectl(cluster, *arguments, **options):
    return run(cluster._home.kubectl, *arguments, **options)
