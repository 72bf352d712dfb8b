"""The one place that uses pytest-kind.

It runs as a process of its own, in the cluster's folder. That gives `KindCluster` what it lacks:
a time limit, captured output, and somewhere harmless to put its `.pytest-kind` folder.
"""

import subprocess
import sys
from pathlib import Path

from pytest_kind import KindCluster

from schedlab.backends import tools


def main(name: str, image: str, config: str, kubeconfig: str) -> None:
    cluster = KindCluster(
        name,
        kubeconfig=Path(kubeconfig).absolute(),
        image=image,
        # Without these it would download old programs, unchecked.
        kind_path=tools.program("kind"),
        kubectl_path=tools.program("kubectl"),
    )
    try:
        cluster.create(config)
    except subprocess.CalledProcessError as error:
        sys.exit(f"`{' '.join(error.cmd)}` ended with exit code {error.returncode}")


if __name__ == "__main__":
    main(*sys.argv[1:])
