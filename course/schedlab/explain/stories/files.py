"""A whole file, as `kubectl apply` would meet it: each object counts for those that follow."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from schedlab.errors import InputError
from schedlab.explain.admission.refusals import counts_pods
from schedlab.explain.explanation import Explanation
from schedlab.explain.phrases import title_of
from schedlab.explain.stories.manifests import Forecast, forecast
from schedlab.rules.kinds import KINDS, kind_of
from schedlab.rules.objects import Obj, dig, labels_of, name_of, namespace_of, template_pod, uid_of
from schedlab.rules.selectors import REQUIRED
from schedlab.rules.snapshot import FIELDS, PODS_AND_WORKLOADS, Snapshot, find
from schedlab.wording import counted, listed, some

_ADMISSION_GROUP = "admissionregistration.k8s.io"
# Only the API server writes these.
_SERVER_FIELDS = ("uid", "managedFields", "resourceVersion", "creationTimestamp", "namespace")
_MOST_LISTED = 12


def explain_file(
    objects: list[Obj],
    snapshot: Snapshot,
    namespace: str,
    refused: Mapping[int, str] | None = None,
    *,
    is_certain: bool = True,
) -> Explanation:
    """Explain what applying the objects would do.

    `refused` has, by an object's index, what a real API server had against its pod.
    Unless `is_certain`, the text says that pods "may" fit, not that they "would".
    """
    objects = [_as_applied(obj, namespace, snapshot) for obj in objects]
    makers = [index for index, obj in enumerate(objects) if obj["kind"] in PODS_AND_WORKLOADS]
    if not makers:
        raise InputError("This manifest has no pod to explain. Give a Pod or a Deployment.")
    spaces = set(map(namespace_of, objects))
    quotas = [quota for quota in snapshot.resourcequotas if namespace_of(quota) in spaces]
    # A bare pod adds nothing that such a quota counts.
    unchecked = _unchecked(
        objects + quotas if objects[1:] or objects[0]["kind"] != "Pod" else objects
    )
    forecasts = _forecasts(objects, makers, snapshot, refused or {}, is_certain and not unchecked)
    lead = next((index for index in makers if not forecasts[index].is_good), makers[0])
    story = forecasts[lead].story
    others = [forecasts[index] for index in makers if index != lead]
    notes = story.notes + _other_notes(others)
    if unchecked:
        notes.append(f"Not checked, and able to change this: {listed(unchecked)}.")
    has_gap = any(one.story.has_dump_gap for one in forecasts.values())
    unmodelled = story.unmodelled + unchecked
    # One object alone cannot stand in for a file of several, so there the reader edits the file.
    recipe = story.recipe and replace(story.recipe, is_unapplied=True, is_complete=not objects[1:])
    return replace(story, notes=notes, unmodelled=unmodelled, has_dump_gap=has_gap, recipe=recipe)


def _as_applied(obj: Obj, namespace: str, snapshot: Snapshot) -> Obj:
    """Return the object in its namespace. One that exists, except a pod, keeps uid and status."""
    metadata = {k: v for k, v in (obj.get("metadata") or {}).items() if k not in _SERVER_FIELDS}
    metadata["name"] = metadata.get("name") or metadata.get("generateName", "").rstrip("-")
    if obj["kind"] == "Namespace":
        metadata["labels"] = labels_of(obj) | {"kubernetes.io/metadata.name": metadata["name"]}
    if kind_of(obj).namespaced:
        metadata["namespace"] = dig(obj, "metadata", "namespace", default=namespace)
    new = obj | {"metadata": metadata, "status": {}}
    known = getattr(snapshot, FIELDS[obj["kind"]]) if obj["kind"] in FIELDS else []
    live = find(known, name_of(new), namespace_of(new))
    if live is None or obj["kind"] == "Pod":
        return new
    if obj["kind"] in ("PersistentVolume", "PersistentVolumeClaim"):
        return live  # Little of either can change, and Kubernetes has added the binding.
    return new | {"metadata": metadata | {"uid": uid_of(live)}, "status": live.get("status", {})}


def _with(objects: list[Obj], snapshot: Snapshot) -> Snapshot:
    for obj in objects:
        if obj["kind"] in FIELDS and obj["kind"] not in PODS_AND_WORKLOADS:
            known = getattr(snapshot, FIELDS[obj["kind"]])
            namesake = find(known, name_of(obj), namespace_of(obj))
            others = [other for other in known if other is not namesake]
            snapshot = snapshot.changed(**{FIELDS[obj["kind"]]: [*others, obj]})
    return snapshot


def _forecasts(
    objects: list[Obj],
    makers: list[int],
    before: Snapshot,
    refused: Mapping[int, str],
    is_certain: bool,
) -> dict[int, Forecast]:
    snapshot, found = _with(objects, before), {}

    def judged(index: int) -> Forecast:
        stage = snapshot
        if objects[index]["kind"] == "Pod":  # It is admitted at once, and not tried again.
            earlier = _with(objects[:index], before)
            fields = ("limitranges", "resourcequotas", "priorityclasses", "runtimeclasses")
            stage = snapshot.changed(**{field: getattr(earlier, field) for field in fields})
        return forecast(
            objects[index], stage, refused=refused.get(index, ""), is_certain=is_certain
        )

    def turn(index: int) -> tuple[bool, bool]:
        """Put updates first and pods with affinity last, since a Pending pod is tried again."""
        return _has_pod_affinity(objects[index]), not uid_of(objects[index])

    for index in sorted(makers, key=turn):
        found[index] = judged(index)
        fields = ("pods", "persistentvolumes", "persistentvolumeclaims", "resourceclaims")
        snapshot = replace(snapshot, **{f: getattr(found[index].after, f) for f in fields})
    return found


def _has_pod_affinity(obj: Obj) -> bool:
    return bool(dig(template_pod(obj), "spec", "affinity", "podAffinity", REQUIRED))


def _other_notes(others: list[Forecast]) -> list[str]:
    if not others:
        return []
    ordered = sorted(others, key=lambda other: other.is_good)
    lines = [" ".join([other.story.headline, *_caveat(other)]) for other in ordered[:_MOST_LISTED]]
    if rest := ordered[_MOST_LISTED:]:
        stuck = sum(not other.is_good for other in rest)
        lines.append(f"Of {counted(len(rest), 'more object')}, {stuck} would be stuck.")
    heading = "The rest of the file, with each placed beside those before it:"
    return ["\n  ".join([heading, *lines])]


def _caveat(other: Forecast) -> list[str]:
    unmodelled = other.story.unmodelled
    return [f"Not checked: {listed(unmodelled)}."] if unmodelled else []


def _may_make_unmodelled_pods(obj: Obj) -> bool:
    has_template = kind_of(obj).pod_spec[:1] == ("spec",)
    return obj["kind"] not in KINDS or (has_template and obj["kind"] not in PODS_AND_WORKLOADS)


def _unchecked(objects: list[Obj]) -> list[str]:
    """List what the file holds that bears on its pods, and is not modelled."""

    def titles(matches: Callable[[Obj], object]) -> str:
        return some(dict.fromkeys(map(title_of, filter(matches, objects))), 3)

    found = {
        "the admission rules of": titles(lambda obj: _ADMISSION_GROUP in obj.get("apiVersion", "")),
        "pod security in": titles(
            lambda obj: "pod-security.kubernetes.io/enforce" in labels_of(obj)
        ),
        "any pods made by": titles(_may_make_unmodelled_pods),
        "scaling by": titles(lambda obj: obj["kind"] == "HorizontalPodAutoscaler"),
        "counts of other objects than pods in": titles(
            lambda obj: not all(map(counts_pods, dig(obj, "spec", "hard", default={})))
        ),
    }
    return [f"{what} {names}" for what, names in found.items() if names]
