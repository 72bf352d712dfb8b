"""Which backends there are, which one to use, and what it needs."""

import os

from schedlab.backends.limits import free_memory
from schedlab.backends.programs import tools
from schedlab.backends.programs.platforms import choose_platform, this_platform
from schedlab.backends.programs.sources import source_of
from schedlab.backends.spec import ClusterSpec
from schedlab.errors import InputError
from schedlab.wording import did_you_mean

PROGRAMS = {
    "embedded": ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl"),
    "kind": ("kind", "kubectl"),
}


def _is_built(backend: str, platform: str) -> bool:
    return all(
        source_of(name, platform) or tools.provided(name, platform) for name in PROGRAMS[backend]
    )


def has_only_kind(platform: str) -> bool:
    return _is_built("kind", platform) and not _is_built("embedded", platform)


def choose_backend(asked: str | None = None, platform: str | None = None) -> str:
    default = "kind" if has_only_kind(platform or this_platform()) else "embedded"
    name = asked or os.environ.get("SCHEDLAB_BACKEND") or default
    if name not in PROGRAMS:
        raise InputError(
            f'There is no backend "{name}".{did_you_mean(name, PROGRAMS)} Use embedded or kind.'
        )
    return name


def require_built(backend: str, platform: str | None = None) -> None:
    platform = choose_platform(platform)
    if backend != "kind" and has_only_kind(platform):
        raise InputError(
            f"The {backend} backend's programs are not built for {platform}. "
            "Use `--backend kind`, with Docker or Podman."
        )


def _require_simulated(spec: ClusterSpec) -> None:
    if spec.runs_containers:
        raise InputError(
            "This needs simulated nodes, and kind's nodes are real. "
            "Run `schedlab down`, and use `--backend embedded` or SCHEDLAB_BACKEND=embedded."
        )
    if spec.memory_mib > (free := free_memory() >> 20):
        raise InputError(
            f"A cluster with {spec.size} and all their pods needs about {spec.memory_mib} MiB of "
            f"memory, and {free} MiB is free. Close other programs, or use a larger machine."
        )


def prepare(spec: ClusterSpec) -> None:
    """Refuse a cluster that this machine cannot run, and install the programs for one it can."""
    require_built(spec.backend)
    if spec.blueprint:
        _require_simulated(spec)
    if spec.backend == "kind":
        from schedlab.backends.kind.engine import require_room, working_engine

        require_room(working_engine(), spec)
    tools.install(PROGRAMS[spec.backend])
