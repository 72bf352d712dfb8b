"""Small, plausible mistakes in a pod's containers, and in the claims that they mount."""

from copy import deepcopy

from schedlab.rules.objects import Obj, dig
from schedlab.rules.requests import amount, is_sidecar
from schedlab_grader.authoring.mutants.alterations import (
    OTHER,
    Alterations,
    dropping,
    each,
    in_place,
    inside,
    one_more_or_less,
    short,
    with_value,
)


def altered_containers(spec: Obj) -> Alterations:
    containers = spec["containers"]
    for index, one in enumerate(containers):
        prefix = f"container {one['name']}, " if index else ""
        yield from inside(
            spec, ["containers"], in_place(containers, index, _container(one), prefix)
        )
    yield from each(spec, ["initContainers"], _init_container, lambda one: f"init {one['name']}")
    if len(set(map(is_sidecar, inits := spec.get("initContainers") or []))) > 1:
        yield "init containers in reverse order", spec | {"initContainers": inits[::-1]}
    for name, altered in inside(spec, ["resources"], _resources(spec.get("resources") or {})):
        yield f"the pod's {name}", altered
    yield from each(spec, ["volumes"], _volume, lambda one: f"volume {one['name']}", may_drop=False)
    if spec.get("resourceClaims"):
        bare = [with_value(one, ["resources", "claims"], None) for one in containers]
        yield "resourceClaims dropped", spec | {"containers": bare, "resourceClaims": []}


def _container(container: Obj) -> Alterations:
    yield from inside(container, ["resources"], _resources(container.get("resources") or {}))
    yield from each(
        container, ["ports"], _port, lambda port: f"port {port['containerPort']}", may_drop=False
    )


def _port(port: Obj) -> Alterations:
    yield from dropping(port, "hostPort")
    yield from one_more_or_less(port, "hostPort")


def _resources(resources: Obj) -> Alterations:
    yield from dropping(resources, "claims")
    for name in sorted({*resources.get("requests", {}), *resources.get("limits", {})}):
        doubled, dropped = deepcopy(resources), deepcopy(resources)
        for part in (part for part in ("requests", "limits") if name in resources.get(part, {})):
            twice = 2 * amount(name, resources[part][name])
            doubled[part][name] = f"{twice}m" if name == "cpu" else str(twice)
            del dropped[part][name]
        yield f"{short(name)} doubled", doubled
        yield f"{short(name)} dropped", dropped


def _init_container(container: Obj) -> Alterations:
    yield from _container(container)
    if is_sidecar(container):
        yield "not a sidecar", with_value(container, ["restartPolicy"], None)
    else:
        yield "a sidecar", container | {"restartPolicy": "Always"}


def _volume(volume: Obj) -> Alterations:
    if dig(volume, "persistentVolumeClaim"):
        yield "another claim", with_value(volume, ["persistentVolumeClaim", "claimName"], OTHER)
        yield "an emptyDir", {"name": volume["name"], "emptyDir": {}}
