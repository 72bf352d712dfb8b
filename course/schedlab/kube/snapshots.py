"""Reading the whole cluster at one instant."""

from schedlab.api import Api, paths
from schedlab.rules.snapshot import Snapshot


def take_snapshot(api: Api) -> Snapshot:
    # Every kind is read at the pods' version, so a controller is never seen half way through.
    pods, version = api.listing(paths.PODS)
    others = {
        field: api.items(path, resourceVersion=version, resourceVersionMatch="Exact")
        for field, path in paths.SNAPSHOT.items()
        if field != "pods"
    }
    return Snapshot(pods=pods, version=version, **others)
