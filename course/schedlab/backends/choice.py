"""Which backends there are, which one to use, and what it needs."""

import os
import platform

from schedlab.backends import tools
from schedlab.backends.spec import ClusterSpec
from schedlab.errors import InputError
from schedlab.wording import did_you_mean

PROGRAMS = {
    "embedded": ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl"),
    "kind": ("kind", "kubectl"),
}
# Where conda-forge builds the control plane.
_EMBEDDED_PLATFORMS = {("Linux", "x86_64"), ("Linux", "aarch64"), ("Darwin", "arm64")}


def is_built_here(backend: str) -> bool:
    if backend == "kind" or os.environ.get("SCHEDLAB_BIN"):
        return True
    return (platform.system(), platform.machine()) in _EMBEDDED_PLATFORMS


def choose_backend(asked: str | None = None) -> str:
    default = "embedded" if is_built_here("embedded") else "kind"
    name = asked or os.environ.get("SCHEDLAB_BACKEND") or default
    if name not in PROGRAMS:
        raise InputError(
            f'There is no backend "{name}".{did_you_mean(name, PROGRAMS)} Use embedded or kind.'
        )
    return name


def prepare(spec: ClusterSpec) -> None:
    """Refuse a cluster that this machine cannot run, and install the programs for one it can."""
    if spec.backend == "kind":
        from schedlab.backends.kind.engine import require_room, working_engine

        require_room(working_engine(), spec)
    tools.install(PROGRAMS[spec.backend])
