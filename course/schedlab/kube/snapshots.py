"""Reading the whole cluster at one instant."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from schedlab.api import Api, paths
from schedlab.rules.objects import Obj, name_of
from schedlab.rules.snapshot import Snapshot
from schedlab.wording import natural

Unused = Callable[[Iterable[str]], set[str]]


def _none(collections: Iterable[str]) -> set[str]:
    return set()


def take_snapshot(api: Api, unused: Unused = _none) -> Snapshot:
    return completed(api, nodes_and_pods(api), unused)


def nodes_and_pods(api: Api) -> Snapshot:
    pods, version = api.listing(paths.PODS)
    nodes = sorted(_as_at(version, api, paths.NODES), key=lambda node: natural(name_of(node)))
    return Snapshot(pods=pods, nodes=nodes, version=version)


def completed(api: Api, partial: Snapshot, unused: Unused) -> Snapshot:
    """`nodes_and_pods`, with every other kind added. `unused` picks out those that are empty."""
    skipped = {paths.NODES, paths.PODS, *unused(paths.SNAPSHOT.values())}
    others: dict[str, Any] = {
        field: _as_at(partial.version, api, path)
        for field, path in paths.SNAPSHOT.items()
        if path not in skipped
    }
    return replace(partial, **others)


def _as_at(version: int, api: Api, path: str) -> list[Obj]:
    # Every kind is read at the pods' version, so a controller is never seen half way through.
    return api.items(path, resourceVersion=version, resourceVersionMatch="Exact")
