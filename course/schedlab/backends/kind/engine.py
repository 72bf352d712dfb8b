"""Docker or Podman, asked only about containers that carry our cluster's name."""

import os
import shutil
import subprocess
from contextlib import suppress

from schedlab.errors import ClusterError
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


def working_engine() -> str:
    chosen = os.environ.get("KIND_EXPERIMENTAL_PROVIDER")
    problems = []
    for engine in filter(shutil.which, [chosen] if chosen else _ENGINES):
        try:
            run(engine, "ps", "--quiet", timeout=20)
            return engine
        except ClusterError as error:
            problems.append(str(error))
    found = "\n".join(problems) or "Neither is installed."
    raise ClusterError(
        f"The kind backend needs a working Docker or Podman. {found}\n"
        "Start one, or use `--backend embedded`, which needs neither."
    )


def containers(engine: str, name: str, *, stopped_too: bool = False) -> list[str]:
    only_ours = ["--filter", f"label={_CLUSTER_LABEL}={name}", "--format", "{{.Names}}"]
    return run(engine, "ps", *(["--all"] if stopped_too else []), *only_ours).split()


def remove_containers(engine: str, name: str) -> None:
    """What `kind delete cluster` does, but it also works when the tool cache has gone."""

    def are_gone() -> bool:
        found = containers(engine, name, stopped_too=True)
        if found:
            with suppress(ClusterError):
                run(engine, "rm", "--force", "--volumes", *found)
        return not found

    # A container that is still being made is listed, but cannot be removed yet.
    if not poll(are_gone, _REMOVE_SECONDS, slowest=1):
        raise ClusterError(f"The containers of {name} would not go. Run `schedlab down` again.")
