"""Small, plausible mistakes in a pod's containers, and in the claims that they mount."""

from copy import deepcopy

from schedlab.rules.objects import Obj, dig
from schedlab.rules.requests import amount, is_sidecar
from schedlab_grader.authoring.mutants.alterations import (
    OTHER,
    Alterations,
    in_list,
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
    yield from inside(spec, ["initContainers"], _init_containers(spec.get("initContainers") or []))
    for name, altered in inside(spec, ["resources"], _resources(spec.get("resources") or {})):
        yield f"the pod's {name}", altered
    yield from _claims(spec)
    if spec.get("resourceClaims"):
        bare = [with_value(one, ["resources", "claims"], None) for one in containers]
        yield "resourceClaims dropped", spec | {"containers": bare, "resourceClaims": []}


def _container(container: Obj) -> Alterations:
    yield from inside(container, ["resources"], _resources(container.get("resources") or {}))
    ports = container.get("ports") or []
    for index, port in enumerate(ports):
        if "hostPort" in port:
            dropped = ("hostPort dropped", with_value(port, ["hostPort"], None))
            variants = iter([dropped, *one_more_or_less(port, "hostPort")])
            prefix = f"port {port['containerPort']}, "
            yield from inside(container, ["ports"], in_place(ports, index, variants, prefix))


def _resources(resources: Obj) -> Alterations:
    if "claims" in resources:
        yield "claims dropped", with_value(resources, ["claims"], None)
    for name in sorted({*resources.get("requests", {}), *resources.get("limits", {})}):
        doubled, dropped = deepcopy(resources), deepcopy(resources)
        for part in (part for part in ("requests", "limits") if name in resources.get(part, {})):
            twice = 2 * amount(name, resources[part][name])
            doubled[part][name] = f"{twice}m" if name == "cpu" else str(twice)
            del dropped[part][name]
        yield f"{short(name)} doubled", doubled
        yield f"{short(name)} dropped", dropped


def _init_containers(containers: list[Obj]) -> Alterations:
    for index, one in enumerate(containers):
        yield from in_list(containers, index, _init_container(one), f"init {one['name']}, ")
    if len(set(map(is_sidecar, containers))) > 1:
        yield "init containers in reverse order", containers[::-1]


def _init_container(container: Obj) -> Alterations:
    yield from _container(container)
    if is_sidecar(container):
        yield "not a sidecar", with_value(container, ["restartPolicy"], None)
    else:
        yield "a sidecar", container | {"restartPolicy": "Always"}


def _claims(spec: Obj) -> Alterations:
    volumes = spec.get("volumes") or []
    for index, volume in enumerate(volumes):
        if dig(volume, "persistentVolumeClaim"):
            variants = {
                "another claim": with_value(volume, ["persistentVolumeClaim", "claimName"], OTHER),
                "an emptyDir": {"name": volume["name"], "emptyDir": {}},
            }
            prefix = f"volume {volume['name']}, "
            altered = in_place(volumes, index, iter(variants.items()), prefix)
            yield from inside(spec, ["volumes"], altered)
