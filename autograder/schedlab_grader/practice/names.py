"""The names that a lab's first cell defines, for a kernel that has not run it or has lost them."""

from typing import Any

from kubernetes import client

import schedlab
from schedlab.kube.cluster import Cluster


def provide_names(variables: dict[str, Any], lab: object, cluster: Cluster) -> None:
    """A name that the student has given another value keeps it."""
    variables.setdefault("lab", lab)
    names = {"client": client, "schedlab": schedlab, "cluster": cluster, "WORKERS": cluster.workers}
    for name, value in names.items():
        variables.setdefault(name, value)
