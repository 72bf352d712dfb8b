"""The one place that uses pytest-kind.

It runs as a process of its own, in the cluster's folder. That gives `KindCluster` what it lacks:
a time limit, captured output, and somewhere harmless to put its `.pytest-kind` folder.
"""

import shlex
import subprocess
import sys
from pathlib import Path

from pytest_kind import KindCluster

from schedlab.backends.programs import tools
from schedlab.files import write_atomic


def _kind_that_lists_nothing() -> Path:
    """Wrap kind to skip `get clusters`, which pytest-kind calls and which fails on Podman 6.

    It only wants to know whether our name is taken, and the backend has seen that it is not.
    """
    path, real = Path("kind").absolute(), shlex.quote(str(tools.program("kind")))
    script = f'#!/bin/sh\n[ "$*" = "get clusters" ] || exec {real} "$@"\n'
    write_atomic(path, script, mode=0o700)
    return path


def main(name: str, image: str, config: str, kubeconfig: str) -> None:
    cluster = KindCluster(
        name,
        kubeconfig=Path(kubeconfig).absolute(),
        image=image,
        # Without these it would download old programs, unchecked.
        kind_path=_kind_that_lists_nothing(),
        kubectl_path=tools.program("kubectl"),
    )
    try:
        cluster.create(config)
    except subprocess.CalledProcessError as error:
        sys.exit(f"`{' '.join(error.cmd)}` ended with exit code {error.returncode}")


if __name__ == "__main__":
    main(*sys.argv[1:])
