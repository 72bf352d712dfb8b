"""What a fix does to the object itself: to a pod, or to the workload that makes its pods."""

from schedlab.explain.as_written import as_written, manifest_of
from schedlab.explain.fixes.edit import (
    as_patch,
    changes_between,
    present,
    with_changes,
    without_key_expressions,
)
from schedlab.explain.recipe import Change
from schedlab.rules.objects import (
    DEFAULT_SCHEDULER,
    LAST_APPLIED,
    Obj,
    annotations_of,
    dig,
    last_applied,
    template_pod,
    uid_of,
    without,
)
from schedlab.rules.workloads import with_template_spec

_DEFAULTS = {
    "dnsPolicy": "ClusterFirst",
    "enableServiceLinks": True,
    "restartPolicy": "Always",
    "schedulerName": DEFAULT_SCHEDULER,
    "serviceAccount": "default",
    "serviceAccountName": "default",
    "terminationGracePeriodSeconds": 30,
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
}


def change_to(
    subject: Obj, old_pod: Obj, new_pod: Obj, own: Obj | None = None, *, is_remade: bool = False
) -> Change | None:
    """Return the change that gives the subject's pods a new spec, and itself the fields `own`."""
    old, new, own = old_pod["spec"], new_pod["spec"], own or {}
    changes = changes_between(old, new)
    if not (changes or own or is_remade):
        return None
    patch, whole = as_patch(old, changes)

    def edited(obj: Obj) -> Obj:
        spec = with_changes(template_pod(obj)["spec"], changes)
        if obj["kind"] == "Pod":
            return obj | {"spec": _as_new_pod(spec, changes) if is_remade else spec}
        obj = with_template_spec(obj, spec)
        obj |= {"spec": _merged(obj["spec"], own)}
        return as_written(obj) if is_remade else obj

    # A cell that makes an object again must not need the old one: marking runs the cell alone.
    written = _last_written(subject) or (_read_back(subject) if is_remade else {})
    fixed = edited(subject)
    return Change(
        subject,
        fixed,
        before=_part(subject, own, changes_between(new, old)),
        after=_part(fixed, own, changes),
        patch=own | (patch and _in_template(subject, patch)),
        whole=whole,
        written=written and edited(written),
        is_remade=is_remade,
    )


def _part(subject: Obj, own: Obj, changes: Obj) -> Obj:
    fields = present({name: subject["spec"].get(name) for name in own})
    return fields | _in_template(subject, _pruned(changes)) if changes else fields


def _pruned(changes: Obj) -> Obj:
    kept = {name: value for name, value in present(changes).items() if value != []}
    return kept | {"affinity": present(kept["affinity"])} if "affinity" in kept else kept


def _in_template(subject: Obj, fields: Obj) -> Obj:
    if subject["kind"] == "Pod":
        return fields
    template = {"template": {"spec": fields}}
    return {"jobTemplate": {"spec": template}} if subject["kind"] == "CronJob" else template


def _merged(old: Obj, patch: Obj) -> Obj:
    inner = {k: _merged(old.get(k) or {}, v) for k, v in patch.items() if isinstance(v, dict)}
    return present(old | patch | inner)


def _as_new_pod(spec: Obj, changes: Obj) -> Obj:
    """Take out what the API server added, and would refuse in a new pod."""
    by_class = ("priority", "preemptionPolicy") if "priorityClassName" in changes else ()
    return without(without_key_expressions(spec), *by_class)


def _read_back(subject: Obj) -> Obj:
    """Return a manifest for a pod or Job that no `apply` made, without the usual defaults."""
    manifest = manifest_of(subject)
    if notes := without(annotations_of(subject), LAST_APPLIED):
        manifest["metadata"]["annotations"] = notes
    spec = _chosen(template_pod(manifest)["spec"])
    spec["containers"] = list(map(_chosen, spec["containers"]))
    if subject["kind"] == "Pod":
        return manifest | {"spec": spec}
    return with_template_spec(manifest, spec)


def _chosen(fields: Obj) -> Obj:
    return {name: value for name, value in fields.items() if value not in ({}, _DEFAULTS.get(name))}


def _last_written(subject: Obj) -> Obj:
    """Return what its author wrote, or nothing if the object has since changed in another way."""
    metadata = subject["metadata"]
    if "resourceVersion" not in metadata:
        return without(subject, "status") | {"metadata": without(metadata, "uid")}
    writers = [one for one in metadata.get("managedFields", []) if dig(one, "fieldsV1", "f:spec")]
    written = last_applied(subject)
    if len(writers) != 1 or uid_of(written) or not isinstance(written.get("spec"), dict):
        return {}
    replicas = subject["spec"].get("replicas")
    written["metadata"] = {k: v for k, v in (written.get("metadata") or {}).items() if v}
    return written if written["spec"].get("replicas", replicas) == replicas else {}
