"""What `schedlab up` does. With no options it runs without the parser, which is slow to load."""

from collections.abc import Sequence
from pathlib import Path

from schedlab.backends import lifecycle
from schedlab.backends.home import Home
from schedlab.backends.spec import ClusterSpec
from schedlab.cli.output import say, step


def start(
    backend: str | None = None, workers: int | None = None, dumps: Sequence[Path] = ()
) -> None:
    home, notes = Home.default(), list[str]()
    wanted = None if workers is None else ClusterSpec(workers=workers)
    if dumps:
        from schedlab.copies import copy_of_dump

        step("Reading the dump")
        blueprint, notes = copy_of_dump(dumps)
        wanted = ClusterSpec(blueprint=blueprint)
    is_resized = workers not in (None, home.spec().workers)
    is_new = lifecycle.up(home, wanted, backend=backend, say=say, step=step)
    if dumps and not is_new:  # It is a copy of this dump already, but pods may have moved since.
        from schedlab.kube.connection import Connection
        from schedlab.kube.reset import reset

        reset(Connection(home))
    spec = home.spec()
    state = "ready" if is_new or is_resized or dumps else "already running"
    ready = f"The {spec.backend} cluster is {state}, with {spec.size}."
    print(*notes, f"{ready} Try: schedlab kubectl get nodes", sep="\n")
