"""Reading the whole cluster at one instant."""

from dataclasses import replace
from typing import Any

from schedlab.api import Api, paths
from schedlab.rules.objects import Obj, name_of
from schedlab.rules.snapshot import Snapshot
from schedlab.wording import natural


def take_snapshot(api: Api) -> Snapshot:
    return completed(api, nodes_and_pods(api))


def nodes_and_pods(api: Api) -> Snapshot:
    pods, version = api.listing(paths.PODS)
    nodes = sorted(_as_at(version, api, paths.NODES), key=lambda node: natural(name_of(node)))
    return Snapshot(pods=pods, nodes=nodes, version=version)


def completed(api: Api, partial: Snapshot) -> Snapshot:
    """`nodes_and_pods`, with every other kind added."""
    others: dict[str, Any] = {
        field: _as_at(partial.version, api, path)
        for field, path in paths.SNAPSHOT.items()
        if field not in ("nodes", "pods")
    }
    return replace(partial, **others)


def _as_at(version: int, api: Api, path: str) -> list[Obj]:
    # Every kind is read at the pods' version, so a controller is never seen half way through.
    return api.items(path, resourceVersion=version, resourceVersionMatch="Exact")
