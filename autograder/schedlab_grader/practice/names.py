"""The names that a lab's first cell defines, for a kernel that has not run it or has lost them."""

from typing import Any

from kubernetes import client

import schedlab
from schedlab.kube.cluster import Cluster


def provide_names(variables: dict[str, Any], cluster: Cluster, **own: object) -> None:
    """Define the first cell's names, except those to which the student has given a value."""
    names = {"client": client, "schedlab": schedlab, "cluster": cluster, "WORKERS": cluster.workers}
    for name, value in (own | names).items():
        variables.setdefault(name, value)
