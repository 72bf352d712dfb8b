"""Runs pytest with an etcd other than the pinned one: python -m tests.other_etcd ETCD [ARG]..."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.machine import programs_folder


def main(etcd, *arguments):
    subprocess.run([etcd, "--version"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        script = f'exec {shlex.quote(str(Path(etcd).absolute()))} "$@"'
        variables = {"SCHEDLAB_BIN": str(programs_folder(Path(folder, "bin"), etcd=script))}
        command = [sys.executable, "-m", "pytest", *arguments]
        return subprocess.run(command, env=os.environ | variables).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
