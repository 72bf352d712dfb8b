"""The names that a lab's first cell defines, for a kernel that has not run it or has lost them."""

from typing import Any

from kubernetes import client

import schedlab
from schedlab.kube.cluster import Cluster


def provide_names(variables: dict[str, Any], cluster: Cluster, **own: object) -> None:
    """A name that the student has given another value keeps it."""
    names = {"client": client, "schedlab": schedlab, "cluster": cluster, "WORKERS": cluster.workers}
    for name, value in (own | names).items():
        variables.setdefault(name, value)
