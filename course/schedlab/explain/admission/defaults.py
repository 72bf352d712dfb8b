"""What the API server adds to a pod, for manifests and templates that it has not seen."""

from schedlab.explain.phrases import quantity
from schedlab.rules.objects import Obj, annotations_of, dig, labels_of, namespace_of, uid_of
from schedlab.rules.requests import requests_of
from schedlab.rules.selectors import PREFERRED, REQUIRED
from schedlab.rules.snapshot import Snapshot, find
from schedlab.rules.taints import AUTOMATIC_PREFIX, tolerations_of

CONTAINER_FIELDS = ("initContainers", "containers")
# In this annotation the API server lists the values that it took from a LimitRange.
LIMIT_RANGER = "kubernetes.io/limit-ranger"
# Under this key an admitted pod may keep its manifest, to tell what its author wrote.
WRITTEN = "written"
DEFAULT_TOLERATIONS = [
    {
        "key": f"{AUTOMATIC_PREFIX}{trouble}",
        "operator": "Exists",
        "effect": "NoExecute",
        "tolerationSeconds": 300,
    }
    for trouble in ("not-ready", "unreachable")
]


def with_spec(pod: Obj, **fields: object) -> Obj:
    """Return a shallow copy of the pod with these fields of its spec replaced."""
    return pod | {"spec": dig(pod, "spec", default={}) | fields}


def admitted(pod: Obj, snapshot: Snapshot) -> Obj:
    """Return the pod as the API server would store it. A live pod is returned unchanged."""
    if uid_of(pod):
        return pod
    for _, limits in limits_for(pod, snapshot):
        if limits.get("type") == "Container":
            pod = _with_default_resources(_with_pod_level_requests(pod), limits)
    return _with_runtime(with_default_tolerations(pod), runtime_class_of(pod, snapshot))


def limits_for(pod: Obj, snapshot: Snapshot) -> list[tuple[Obj, Obj]]:
    """Return (LimitRange, entry) for each limits entry in the pod's namespace."""
    return [
        (limit_range, limits)
        for limit_range in snapshot.limitranges
        if namespace_of(limit_range) == namespace_of(pod)
        for limits in dig(limit_range, "spec", "limits", default=[])
    ]


def default_resources(limits: Obj) -> dict[str, Obj]:
    """Return a LimitRange entry's defaults, with gaps filled from its max and min."""
    default = (limits.get("max") or {}) | (limits.get("default") or {})
    requests = (limits.get("min") or {}) | default | (limits.get("defaultRequest") or {})
    return {"requests": requests, "limits": default}


def runtime_class_of(pod: Obj, snapshot: Snapshot) -> Obj:
    name = dig(pod, "spec", "runtimeClassName")
    return (find(snapshot.runtimeclasses, name) if name else None) or {}


def _with_pod_level_requests(pod: Obj) -> Obj:
    """Fill in pod-level requests under a pod-level limit, before a LimitRange can add any."""
    own = dig(pod, "spec", "resources", default={})
    if not own.get("limits") or WRITTEN in pod:
        return pod
    asked = requests_of(with_spec(pod, overhead=None))
    requests = {name: quantity(name, asked[name]) for name in ("cpu", "memory") if asked[name]}
    return with_spec(pod, resources=own | {"requests": requests}) | {WRITTEN: pod}


def _with_default_resources(pod: Obj, limits: Obj) -> Obj:
    defaults, record = default_resources(limits), []

    def completed(container: Obj) -> Obj:
        own = {kind: dig(container, "resources", kind, default={}) for kind in defaults}
        # A limit of the container's own has become its request by now.
        stated = own["requests"] | own["limits"]
        requests = {name: v for name, v in defaults["requests"].items() if name not in stated}
        if requests:
            record.append(f"{', '.join(requests)} request for container {container['name']}")
        merged = {
            "requests": own["requests"] | requests,
            "limits": defaults["limits"] | own["limits"],
        }
        return container | {"resources": {kind: v for kind, v in merged.items() if v}}

    fields = {f: list(map(completed, pod["spec"][f])) for f in CONTAINER_FIELDS if f in pod["spec"]}
    pod = with_spec(pod, **fields)
    if not record:
        return pod
    earlier = annotations_of(pod).get(LIMIT_RANGER)
    text = f"{earlier}; " if earlier else "LimitRanger plugin set: "
    annotations = annotations_of(pod) | {LIMIT_RANGER: text + "; ".join(record)}
    return pod | {"metadata": pod["metadata"] | {"annotations": annotations}}


def _with_runtime(pod: Obj, runtime_class: Obj) -> Obj:
    if overhead := dig(runtime_class, "overhead", "podFixed"):
        pod = with_spec(pod, overhead=overhead)
    if selector := dig(runtime_class, "scheduling", "nodeSelector"):
        pod = with_spec(pod, nodeSelector=dig(pod, "spec", "nodeSelector", default={}) | selector)
    if tolerations := dig(runtime_class, "scheduling", "tolerations"):
        own = tolerations_of(pod)
        pod = with_spec(pod, tolerations=own + [one for one in tolerations if one not in own])
    return pod


def with_default_tolerations(pod: Obj) -> Obj:
    if uid_of(pod):
        return pod
    own = tolerations_of(pod)
    covered = {t.get("key") or "" for t in own if (t.get("effect") or "NoExecute") == "NoExecute"}
    added = [default for default in DEFAULT_TOLERATIONS if not covered & {default["key"], ""}]
    return with_spec(pod, tolerations=own + added)


def selector_of(rule: Obj, pod: Obj) -> Obj | None:
    """Return an affinity term's or spread constraint's selector, with its label keys merged in."""
    selector: Obj | None = rule.get("labelSelector")
    if selector is None or not (rule.get("matchLabelKeys") or rule.get("mismatchLabelKeys")):
        return selector
    labels, expressions = labels_of(pod), selector.get("matchExpressions") or []
    # A live pod has these expressions already, from the labels that it was made with.
    merged = {expression["key"] for expression in expressions} if uid_of(pod) else set()
    added = [
        {"key": key, "operator": operator, "values": [labels[key]]}
        for field, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn"))
        for key in rule.get(field) or []
        if key in labels and key not in merged
    ]
    return selector | {"matchExpressions": expressions + added}


def pod_affinity_terms(pod: Obj) -> list[Obj]:
    """Return every pod affinity and anti-affinity term, required or preferred."""
    terms: list[Obj] = []
    for kind in ("podAffinity", "podAntiAffinity"):
        rules = dig(pod, "spec", "affinity", kind, default={})
        terms += rules.get(REQUIRED) or []
        terms += [wish["podAffinityTerm"] for wish in rules.get(PREFERRED) or []]
    return terms
