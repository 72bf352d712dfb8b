"""Finds what a pod from a newer cluster has that this Kubernetes does not.

pod_spec.json is the API server's own schema of a pod's spec, cut down to names. For each type it
gives the fields, each with its type or the values that it allows. A test holds it to the server.
"""

import json
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

from schedlab.rules.layout import KUBERNETES_VERSION
from schedlab.rules.objects import Obj

_UNKNOWN = f"which Kubernetes {KUBERNETES_VERSION.rpartition('.')[0]} does not have"


@cache
def _types() -> dict[str, Obj]:
    return dict(json.loads((files(__package__) / "pod_spec.json").read_bytes()))


def unknown_fields(pod: Obj) -> list[str]:
    """Name each unknown field, in words to follow "the pod uses"."""
    found = dict.fromkeys(path for path, value in _unknown(pod["spec"]) if value is None)
    return [f"the field {path}, {_UNKNOWN}" for path in found]


def unknown_values(pod: Obj) -> list[str]:
    """Name each value, such as a toleration's operator Gt, that its field does not allow."""
    found = dict.fromkeys(entry for entry in _unknown(pod["spec"]) if entry[1] is not None)
    return [f"{path}: {value}, {_UNKNOWN}" for path, value in found]


def _unknown(
    value: Any, kind: str | list[str] = "PodSpec", path: str = "spec"
) -> Iterator[tuple[str, str | None]]:
    if isinstance(value, list):
        for item in value:
            yield from _unknown(item, kind, path)
    elif isinstance(kind, list):
        if value and value not in kind:
            yield path, str(value)
    elif isinstance(value, dict):
        fields = _types()[kind]
        for name, inner in value.items():
            if name not in fields:
                yield f"{path}.{name}", None
            elif fields[name]:
                yield from _unknown(inner, fields[name], f"{path}.{name}")
