"""The kinds of object that an API server offers."""

import json
from typing import NamedTuple

from schedlab.api.client import Api

_EVERY_GROUP_AT_ONCE = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


class Resource(NamedTuple):
    kind: str
    api_version: str
    collection: str
    namespaced: bool
    verbs: list[str]
    # What kubectl accepts for it: plural, singular and short.
    names: list[str]


def discover(api: Api, *, every_version: bool = False) -> list[Resource]:
    """The resources of each group's preferred version, or of all its versions."""
    found = []
    for root in ("/api", "/apis"):
        for group in json.loads(api.open("GET", root, accept=_EVERY_GROUP_AT_ONCE).data)["items"]:
            for version in group["versions"][: None if every_version else 1]:
                api_version = f"{group['metadata'].get('name', '')}/{version['version']}".strip("/")
                found += [
                    Resource(
                        entry["responseKind"]["kind"],
                        api_version,
                        f"{root}/{api_version}/{entry['resource']}",
                        entry["scope"] == "Namespaced",
                        entry["verbs"],
                        [
                            entry["resource"],
                            entry["singularResource"],
                            *entry.get("shortNames", []),
                        ],
                    )
                    for entry in version.get("resources", [])
                ]
    return found
