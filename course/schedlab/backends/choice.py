"""Which backends there are, and which one to use."""

import os
import platform

from schedlab.errors import InputError
from schedlab.wording import did_you_mean

PROGRAMS = {
    "embedded": ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl"),
    "kind": ("kind", "kubectl"),
}
# Where conda-forge builds the control plane.
_EMBEDDED_PLATFORMS = {("Linux", "x86_64"), ("Linux", "aarch64"), ("Darwin", "arm64")}


def embedded_is_available() -> bool:
    built = (platform.system(), platform.machine()) in _EMBEDDED_PLATFORMS
    return built or bool(os.environ.get("SCHEDLAB_BIN"))


def choose_backend(asked: str | None = None) -> str:
    default = "embedded" if embedded_is_available() else "kind"
    name = asked or os.environ.get("SCHEDLAB_BACKEND") or default
    if name not in PROGRAMS:
        raise InputError(
            f'There is no backend "{name}".{did_you_mean(name, PROGRAMS)} Use embedded or kind.'
        )
    return name
