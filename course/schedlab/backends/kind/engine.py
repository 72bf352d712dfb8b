"""Docker or Podman, asked only about containers that carry our cluster's name."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from contextlib import suppress

from schedlab.backends.programs.platforms import this_platform
from schedlab.backends.programs.sources import has_a_server
from schedlab.backends.spec import DEFAULT_WORKERS, ClusterSpec
from schedlab.errors import ClusterError, InputError
from schedlab.polling import poll

_ENGINES = ("docker", "podman")
_REMOVE_SECONDS = 180
_CLUSTER_LABEL = "io.x-k8s.kind.cluster"


def run(engine: str, *arguments: str, timeout: float = 90) -> str:
    command = " ".join([engine, *arguments])
    try:
        done = subprocess.run(
            [engine, *arguments], capture_output=True, text=True, errors="replace", timeout=timeout
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ClusterError(f"`{command}` did not finish: {error}") from error
    if done.returncode:
        raise ClusterError(f"`{command}` failed: {done.stderr.strip()[-500:]}")
    return done.stdout


def _is_podmans_shim(engine: str) -> bool:
    """Whether `docker` is really Podman, which knows only some of what kind would send it."""
    return engine == "docker" and not run(engine, "-v", timeout=20).startswith("Docker version")


def working_engine() -> str:
    chosen = os.environ.get("KIND_EXPERIMENTAL_PROVIDER")
    problems = []
    for engine in filter(shutil.which, [chosen] if chosen else _ENGINES):
        try:
            if _is_podmans_shim(engine):
                hint = " Unset KIND_EXPERIMENTAL_PROVIDER." if chosen else ""
                raise ClusterError(f"`docker` is not Docker itself, so kind cannot use it.{hint}")
            run(engine, "ps", "--quiet", timeout=20)
            return engine
        except ClusterError as error:
            problems.append(str(error))
    found = "\n".join(problems) or "Neither is installed."
    advice = "Start one, or use `--backend embedded`, which needs neither."
    if not has_a_server(this_platform()):
        advice = (
            "This platform has no other backend. Install and start one, or work in a browser "
            "instead, with Codespaces or Binder (docs/installing.md)."
        )
    raise ClusterError(f"The kind backend needs a working Docker or Podman. {found}\n{advice}")


def require_room(engine: str, spec: ClusterSpec) -> None:
    if spec.workers <= DEFAULT_WORKERS:
        return
    # The engine's own figure: on a Mac it has only a virtual machine's share.
    field = "{{.Host.MemTotal}}" if engine == "podman" else "{{.MemTotal}}"
    has = int(run(engine, "info", "--format", field)) >> 20
    if spec.memory_mib > has:
        fitting = [n for n in range(1, spec.workers) if ClusterSpec("kind", n).memory_mib <= has]
        other = ", or use the embedded backend" if has_a_server(this_platform()) else ""
        raise InputError(
            f"On kind, {spec.workers} workers need about {spec.memory_mib} MiB, and {engine} has "
            f"{has} MiB. Ask for at most {max([DEFAULT_WORKERS, *fitting])}{other}."
        )


def container_names(cluster: str, spec: ClusterSpec) -> dict[str, str]:
    """Each node's container, as kind names them."""
    suffixes = ["control-plane", "worker", *(f"worker{n}" for n in range(2, spec.workers + 1))]
    pairs = zip(spec.node_names, suffixes, strict=True)
    return {node: f"{cluster}-{suffix}" for node, suffix in pairs}


def containers(engine: str, name: str, *, stopped_too: bool = False) -> list[str]:
    only_ours = ["--filter", f"label={_CLUSTER_LABEL}={name}", "--format", "{{.Names}}"]
    return run(engine, "ps", *(["--all"] if stopped_too else []), *only_ours).split()


def remove_containers(engine: str, name: str, spec: ClusterSpec) -> None:
    """Remove the nodes as `kind delete cluster` would, without needing the tool cache."""

    def are_gone() -> bool:
        found = containers(engine, name, stopped_too=True)
        if found:
            with suppress(ClusterError):
                run(engine, "rm", "--force", "--volumes", *found)
        return not found

    # A container that is still being made is listed, but cannot be removed yet.
    if not poll(are_gone, _REMOVE_SECONDS, slowest=1):
        raise ClusterError(f"The containers of {name} would not go. Run `schedlab down` again.")
    if engine == "podman":
        _remove_volumes(container_names(name, spec).values())


def _remove_volumes(nodes: Iterable[str]) -> None:
    """Remove the volumes in which kind keeps each node's /var on Podman."""
    for node in nodes:
        if found := run("podman", "volume", "ls", "--quiet", "--filter", f"label={node}").split():
            run("podman", "volume", "rm", "--force", *found)
