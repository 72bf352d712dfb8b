"""Reading the whole cluster at one instant."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from schedlab.api import Api, Refused, paths
from schedlab.errors import ClusterError, InputError
from schedlab.kube.connection import Connection
from schedlab.manifests.schedulers import configuration_from, profiles_in
from schedlab.rules.kinds import KINDS
from schedlab.rules.objects import Obj, name_of
from schedlab.rules.profiles import CONFIG_MAPS, configuration_in, is_served
from schedlab.rules.snapshot import FIELDS, Snapshot
from schedlab.wording import natural

SNAPSHOT_PATHS = [KINDS[kind].path for kind in FIELDS]
_OTHER_PATHS = [kind.path for kind in KINDS.values() if kind.lasting and kind.name not in FIELDS]


def take_snapshot(connection: Connection) -> Snapshot:
    return completed(connection, nodes_and_pods(connection))


def nodes_and_pods(connection: Connection) -> Snapshot:
    api = connection.api
    pods, version = api.listing(paths.PODS)
    nodes = sorted(_as_at(version, api, paths.NODES), key=lambda node: natural(name_of(node)))
    return Snapshot(pods=pods, nodes=nodes, version=version, profiles=connection.spec.profiles)


def completed(connection: Connection, partial: Snapshot) -> Snapshot:
    """Fill the fields that `nodes_and_pods` left empty."""
    skipped = {paths.NODES, paths.PODS, *connection.unused(SNAPSHOT_PATHS)}
    lists: dict[str, Any] = {
        field: _as_at(partial.version, connection.api, KINDS[kind].path)
        for kind, field in FIELDS.items()
        if KINDS[kind].path not in skipped
    }
    config_maps = _as_at(partial.version, connection.api, CONFIG_MAPS)
    holders = list(filter(configuration_in, config_maps))
    own = {name: one for holder in holders for name, one in served_profiles(holder).items()}
    return replace(partial, **lists, configurations=holders, profiles=own | partial.profiles)


def served_profiles(config_map: Obj) -> dict[str, Obj]:
    if is_served(config_map):
        with suppress(InputError):  # The status was copied from another.
            return profiles_in(configuration_from(configuration_in(config_map)))
    return {}


def with_others(connection: Connection, snapshot: Snapshot) -> Snapshot:
    """Add the objects of every other kind that is stored, custom resources too."""
    api, skipped = connection.api, connection.unused(_OTHER_PATHS)
    others = [obj for path in _OTHER_PATHS if path not in skipped for obj in api.items(path)]
    for definition in [obj for obj in others if obj["kind"] == "CustomResourceDefinition"]:
        with suppress(Refused, ClusterError):  # It is not served yet, or its conversion fails.
            others += [obj for path in custom_paths(definition)[:1] for obj in api.items(path)]
    return snapshot.changed(others=others)


def custom_paths(definition: Obj) -> list[str]:
    """Return the collections that a CustomResourceDefinition serves, one for each version."""
    spec = definition["spec"]
    served = [version["name"] for version in spec["versions"] if version["served"]]
    return [f"/apis/{spec['group']}/{name}/{spec['names']['plural']}" for name in served]


def _as_at(version: int, api: Api, path: str) -> list[Obj]:
    # Every kind is read at the pods' version, so a controller is never seen half way through.
    return api.items(path, resourceVersion=version, resourceVersionMatch="Exact")
