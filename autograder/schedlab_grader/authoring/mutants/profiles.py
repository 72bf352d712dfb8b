"""Small, plausible mistakes in a scheduler's configuration."""

import json
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from schedlab.manifests.document import Document, FieldPath, walk
from schedlab.manifests.schedulers import configuration_from
from schedlab.rules.objects import Obj
from schedlab.rules.profiles import configuration_in
from schedlab_grader.authoring.mutants.alterations import OTHER, Alterations, short
from schedlab_grader.authoring.mutants.pod_specs import altered_term

_OPPOSITES = {
    "MostAllocated": "LeastAllocated",
    "LeastAllocated": "MostAllocated",
    "DoNotSchedule": "ScheduleAnyway",
    "ScheduleAnyway": "DoNotSchedule",
}


def altered_configuration(config_map: Obj, workers: Sequence[str]) -> Alterations:
    if not (text := configuration_in(config_map)):
        return
    document = configuration_from(text)
    for path, value in walk(document.value_at(("profiles",)), ("profiles",)):
        owners = (document.value_at(path[:n]) for n in range(2, len(path) + 1))
        names = [o.get("schedulerName") or o.get("name") for o in owners if isinstance(o, dict)]
        for name, other in _others(path, value, workers):
            body = deepcopy(document.body)
            parent = Document(body).value_at(path[:-1])
            parent[path[-1]] = other
            if other is None:
                del parent[path[-1]]
            data = dict.fromkeys(config_map["data"], json.dumps(body))
            yield ", ".join([*map(short, filter(None, names)), name]), config_map | {"data": data}


def _others(path: FieldPath, value: Any, workers: Sequence[str]) -> Alterations:
    match path:
        case (*_, "schedulerName" | "topologyKey" as field):
            yield f"another {field}", OTHER
        case (*_, "enabled" | "disabled" | "pluginConfig" | "resources" as field, int()):
            yield f"dropped from {field}", None
        case (*_, "enabled", int(), "weight") if value != 1:
            yield "weight 1", 1
        case (*_, "maxSkew"):
            yield "maxSkew one higher", value + 1
        case (*_, "type" | "whenUnsatisfiable") if value in _OPPOSITES:
            yield _OPPOSITES[value], _OPPOSITES[value]
        case (*_, "plugins") if "score" in value:
            everywhere = {key: one for key, one in value.items() if key != "score"}
            yield "multiPoint for score", everywhere | {"multiPoint": value["score"]}
        case (*_, "nodeSelectorTerms", int()) | (*_, "preference"):
            yield from altered_term(value, workers)
