"""Small, plausible mistakes in one manifest, by its kind."""

from collections.abc import Sequence
from functools import partial

from schedlab.rules.objects import Obj, annotations_of, dig, labels_of
from schedlab.rules.requests import amount
from schedlab.rules.volumes import DEFAULT_CLASS, NO_PROVISIONER, can_provision, waits_for_consumer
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
from schedlab_grader.authoring.mutants.pod_specs import (
    altered_label_selector,
    altered_pod_spec,
    altered_term,
    altered_tolerations,
)
from schedlab_grader.authoring.mutants.profiles import altered_configuration

_CEL_SLIPS = {"&&": "||", "||": "&&", ">=": ">", "<=": "<", "==": "!=", 'Gi"': 'G"'}


def altered_manifests(obj: Obj, workers: Sequence[str]) -> Alterations:
    spec = obj.get("spec", {})
    match obj["kind"]:
        case "PriorityClass":
            yield from _priority_class(obj)
        case "StorageClass":
            yield from _storage_class(obj)
        case "RuntimeClass":
            yield from _runtime_class(obj)
        case "ConfigMap":
            yield from altered_configuration(obj, workers)
        case "PodDisruptionBudget":
            yield from inside(obj, ["spec"], _budget(spec))
        case "ResourceQuota":
            yield from inside(obj, ["spec"], _quota(spec))
        case "LimitRange":
            yield from inside(obj, ["spec", "limits"], _limits(spec.get("limits") or []))
        case "PersistentVolume":
            yield from inside(obj, ["spec"], _volume(spec, workers))
            yield from inside(obj, ["metadata", "labels"], _pairs(labels_of(obj), "label"))
        case "PersistentVolumeClaim":
            yield from _claim(obj)
        case "DeviceClass":
            yield from each(obj, ["spec", "selectors"], _device_selector, "selector")
        case "ResourceClaim" | "ResourceClaimTemplate":
            path = ["spec"] * (2 if "spec" in spec else 1) + ["devices", "requests"]
            yield from each(obj, path, _ways, "request", may_drop=False)
        case "Pod":
            yield from inside(obj, ["spec"], altered_pod_spec(spec, workers))
        case "CronJob":
            job = spec["jobTemplate"]["spec"]
            yield from inside(obj, ["spec", "jobTemplate", "spec"], _workload(job, workers))
        case _ if "template" in spec:
            yield from inside(obj, ["spec"], _workload(spec, workers))


def _priority_class(obj: Obj) -> Alterations:
    yield "value ten times as high", obj | {"value": obj["value"] * 10}
    yield "value a tenth as high", obj | {"value": obj["value"] // 10}
    yield "the default class", obj | {"globalDefault": True}
    is_polite = obj.get("preemptionPolicy") == "Never"
    policy = "PreemptLowerPriority" if is_polite else "Never"
    yield f"policy {policy}", obj | {"preemptionPolicy": policy}


def _budget(spec: Obj) -> Alterations:
    yield from one_more_or_less(spec, "minAvailable", "maxUnavailable")
    yield from inside(spec, ["selector"], altered_label_selector(spec.get("selector")))


def _workload(spec: Obj, workers: Sequence[str]) -> Alterations:
    yield from one_more_or_less(spec, "replicas", "parallelism", "completions")
    limits = dig(spec, "strategy", "rollingUpdate", default={})
    yield from inside(spec, ["strategy", "rollingUpdate"], one_more_or_less(limits, *limits))
    yield from each(spec, ["volumeClaimTemplates"], _claim, "claim template", may_drop=False)
    pod = spec["template"]["spec"]
    yield from inside(spec, ["template", "spec"], altered_pod_spec(pod, workers))


def _other_amounts(key: str, quantity: str) -> Alterations:
    resource = "cpu" if key.endswith("cpu") else key
    if quantity.isdecimal() and resource != "cpu":
        yield "one higher", str(int(quantity) + 1)
        yield "one lower", str(int(quantity) - 1)
    elif number := amount(resource, quantity):
        unit = "m" if resource == "cpu" else ""
        yield "doubled", f"{number * 2}{unit}"
        yield "halved", f"{number // 2}{unit}"


def _amounts(obj: Obj, path: list[str], prefix: str, *, may_drop: bool = True) -> Alterations:
    for key, quantity in dig(obj, *path, default={}).items():
        for name, other in _other_amounts(key, quantity):
            yield f"{prefix}{short(key)} {name}", with_value(obj, [*path, key], other)
        if may_drop:
            yield f"{prefix}{short(key)} dropped", with_value(obj, [*path, key], None)


def _pairs(pairs: Obj, noun: str) -> Alterations:
    for key in pairs:
        yield f"{noun} {short(key)}, another value", pairs | {key: OTHER}
        yield f"{noun} {short(key)}, dropped", with_value(pairs, [key], None)


def _quota(spec: Obj) -> Alterations:
    yield from _amounts(spec, ["hard"], "")
    yield from dropping(spec, "scopes", "scopeSelector")


def _limits(limits: list[Obj]) -> Alterations:
    for index, limit in enumerate(limits):
        for key in sorted(limit.keys() - {"type"}):
            variants = _amounts(limit, [key], f"{key} ")
            yield from in_place(limits, index, variants, f"{limit['type']} ")


def _runtime_class(obj: Obj) -> Alterations:
    yield "another handler", obj | {"handler": OTHER}
    yield from _amounts(obj, ["overhead", "podFixed"], "overhead ")
    selector, tolerations = ["scheduling", "nodeSelector"], ["scheduling", "tolerations"]
    yield from inside(obj, selector, _pairs(dig(obj, *selector, default={}), "selector"))
    yield from inside(obj, tolerations, altered_tolerations(dig(obj, *tolerations, default=[])))


def _storage_class(obj: Obj) -> Alterations:
    mode = "Immediate" if waits_for_consumer(obj) else "WaitForFirstConsumer"
    yield f"binding mode {mode}", obj | {"volumeBindingMode": mode}
    provisioner = NO_PROVISIONER if can_provision(obj) else f"example.com/{OTHER}"
    yield "another provisioner", obj | {"provisioner": provisioner}
    mark = ["metadata", "annotations", DEFAULT_CLASS]
    if annotations_of(obj).get(DEFAULT_CLASS) == "true":
        yield "not the default class", with_value(obj, mark, None)
    else:
        yield "the default class", with_value(obj, mark, "true")
    yield from dropping(obj, "allowedTopologies")


def _storage(spec: Obj, size: list[str]) -> Alterations:
    """Alter the fields on which a volume and a claim must agree."""
    yield from _amounts(spec, size, "", may_drop=False)
    yield "another class", spec | {"storageClassName": OTHER}
    if spec.get("storageClassName"):
        yield "class dropped", with_value(spec, ["storageClassName"], None)
    mode = "ReadWriteMany" if spec["accessModes"] == ["ReadWriteOnce"] else "ReadWriteOnce"
    yield f"access mode {mode}", spec | {"accessModes": [mode]}


def _claim(claim: Obj) -> Alterations:
    return inside(claim, ["spec"], _claim_spec(claim["spec"]))


def _claim_spec(spec: Obj) -> Alterations:
    yield from _storage(spec, ["resources", "requests"])
    yield from inside(spec, ["selector"], altered_label_selector(spec.get("selector")))
    if spec.get("volumeName"):
        yield "another volumeName", spec | {"volumeName": OTHER}
        yield "volumeName dropped", with_value(spec, ["volumeName"], None)


def _ways(request: Obj) -> Alterations:
    if "exactly" in request:
        yield from inside(request, ["exactly"], _way(request["exactly"]))
    yield from each(request, ["firstAvailable"], _way, "choice")
    if len(ways := request.get("firstAvailable") or []) > 1:
        yield "choices in reverse order", request | {"firstAvailable": ways[::-1]}


def _way(way: Obj) -> Alterations:
    yield "another class", way | {"deviceClassName": OTHER}
    if "count" in way:
        yield "count one higher", way | {"count": way["count"] + 1}
        yield "all that match", with_value(way, ["count"], None) | {"allocationMode": "All"}
    yield from each(way, ["selectors"], _device_selector, "selector")


def _device_selector(selector: Obj) -> Alterations:
    text = selector["cel"]["expression"]
    for old, new in _CEL_SLIPS.items():
        if old in text:
            yield f"{new} for {old}", {"cel": {"expression": text.replace(old, new, 1)}}


def _volume(spec: Obj, workers: Sequence[str]) -> Alterations:
    yield from _storage(spec, ["capacity"])
    path = ["nodeAffinity", "required", "nodeSelectorTerms"]
    yield from each(spec, path, partial(altered_term, workers=workers), "node rule")
    if "claimRef" in spec:
        yield "kept for another claim", with_value(spec, ["claimRef", "name"], OTHER)
        yield "claimRef dropped", with_value(spec, ["claimRef"], None)
