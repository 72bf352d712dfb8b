"""Creating, updating and deleting objects, as `kubectl apply` and `delete` do."""

import json
import re

from schedlab.api import Api, Refused, paths
from schedlab.errors import InputError
from schedlab.explain.admission import admitted
from schedlab.explain.admission.refusals import quota_refusals
from schedlab.kube.connection import Connection
from schedlab.kube.settle.quotas import Recounts
from schedlab.kube.settle.wakeups import touch
from schedlab.kube.snapshots import take_snapshot
from schedlab.kube.tables import Done
from schedlab.kube.targets import Kinds, Target
from schedlab.kube.verbs.refusals import refusal
from schedlab.kube.verbs.schedulers import answer_about, apply_configuration
from schedlab.manifests import Document, read_manifest
from schedlab.polling import poll
from schedlab.rules.devices import device_claim_names
from schedlab.rules.kinds import KINDS
from schedlab.rules.objects import (
    LAST_APPLIED,
    Obj,
    annotations_of,
    controller_of,
    dig,
    is_active,
    is_finished,
    is_terminating,
    last_applied,
    name_of,
    namespace_of,
    node_of,
    phase_of,
    uid_of,
    version_of,
)
from schedlab.rules.profiles import KIND
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.volumes import claim_names

_GONE_SECONDS = 45


def dry_run(api: Api, kinds: Kinds, document: Document, namespace: str) -> Obj:
    """The object as the server would store it, whether or not its name is taken."""
    target = kinds.for_manifest(document.body, namespace)
    try:
        try:
            return api.post(target.collection, document.body, dryRun="All")
        except Refused as error:
            if error.reason != "AlreadyExists":
                raise
        metadata = document.body["metadata"] | {"name": "", "generateName": "trial-"}
        renamed = document.body | {"metadata": metadata}
        stored = api.post(target.collection, renamed, dryRun="All")
    except Refused as error:
        raise refusal(error, document, api) from None
    stored["metadata"]["name"] = target.name
    return stored


def apply_manifest(
    connection: Connection, manifest: object, namespace: str, first_line: int = 1
) -> Done:
    documents = read_manifest(manifest, first_line=first_line)
    targets = [
        None if one.body["kind"] == KIND else connection.kinds.for_manifest(one.body, namespace)
        for one in documents
    ]
    lines: list[str] = []
    for document, target in zip(documents, targets, strict=True):
        try:
            if target is None:
                lines += apply_configuration(connection.api, document)
                continue
            lines += _apply_one(connection, target, document.body)
            if target.resource.kind == "ConfigMap" and target.name:
                lines += answer_about(connection.api, connection.api.get(target.path))
        except Refused as error:
            done = f"\nBefore that: {', '.join(lines)}." if lines else ""
            raise InputError(f"{refusal(error, document, connection.api)}{done}") from None
    return Done("\n".join(lines) or "Nothing to apply yet: the manifest is empty.")


def _apply_one(connection: Connection, target: Target, body: Obj) -> list[str]:
    api = connection.api
    annotations = {k: v for k, v in annotations_of(body).items() if k != LAST_APPLIED}
    metadata = body.get("metadata") or {}
    record = json.dumps(body | {"metadata": metadata | {"annotations": annotations}})
    wanted = body | {"metadata": metadata | {"annotations": annotations | {LAST_APPLIED: record}}}
    live = api.find(target.path) if target.name else None
    if live is None:
        return _create(connection, target, wanted, "created")
    over_quota = _validate(api, target, wanted)
    previous = last_applied(live)
    if target.resource.kind == "Pod" and (
        previous.get("spec") != body["spec"] or is_finished(live)
    ):
        if over_quota and not _fits_in_place_of(live, wanted, take_snapshot(connection)):
            raise over_quota
        delete(api, target, live)
        _await_quotas(connection)
        verb = "replaced: most fields of a pod cannot change, so this is a new one"
        return _create(connection, target, wanted, verb)
    updated = api.patch(target.path, merge_patch(previous, wanted, target.resource.kind))
    if target.resource.kind == "ResourceQuota":
        _await_quotas(connection)
    same = version_of(updated) == version_of(live)
    return [f"{target} {'unchanged' if same else 'configured'}"]


def _validate(api: Api, target: Target, body: Obj) -> Refused | None:
    """Validate the object by a dry run, since a failed real creation is charged to a quota.

    Returns a quota's refusal, which the object may have earned only by existing already.
    """
    try:
        api.post(target.collection, body, dryRun="All")
    except Refused as error:
        # Validation comes before both of these refusals.
        if "exceeded quota" in str(error):
            return error
        if error.reason != "AlreadyExists":
            raise
    return None


def _fits_in_place_of(old: Obj, new: Obj, snapshot: Snapshot) -> bool:
    """Whether the quotas would have room for the new pod once the old one has gone."""
    others = [pod for pod in snapshot.pods if uid_of(pod) != uid_of(old)]
    pod = new | {"metadata": new["metadata"] | {"namespace": namespace_of(old)}}
    return not any(quota_refusals(admitted(pod, snapshot), snapshot, others))


def _await_quotas(connection: Connection) -> None:
    """Wait for a recount of the quotas, or the next object would be admitted by old numbers."""
    if connection.api.items(KINDS["ResourceQuota"].path):
        recounts = Recounts(connection.api)
        poll(lambda: not recounts.are_due(take_snapshot(connection)), timeout=10)


def _create(connection: Connection, target: Target, body: Obj, verb: str) -> list[str]:
    api = connection.api
    response = api.open("POST", target.collection, body)
    # A Binding or an Eviction is answered with a Status, which has no name.
    target = target._replace(name=name_of(json.loads(response.data)) or target.name)
    if target.resource.kind == "Namespace":
        # Pods are refused until a controller has made this.
        poll(lambda: api.find(f"{target.path}/serviceaccounts/default"), timeout=10)
    if target.resource.kind == "ResourceQuota":
        _await_quotas(connection)
    if target.resource.kind == "PersistentVolume":
        # The scheduler may miss the moment at which it turns Available.
        poll(lambda: phase_of(api.find(target.path) or {}) != "Pending", timeout=3)
        touch(api, target.path)
    warnings = [re.sub(r'^299 - "|"$|\\', "", text) for text in response.headers.getlist("Warning")]
    return [*(f"Warning: {text}" for text in warnings), f"{target} {verb}"]


def merge_patch(previous: Obj, wanted: Obj, kind: str) -> Obj:
    """A merge patch that sets `wanted`, and removes what was applied before but is now left out."""
    patch: Obj = {key: None for key in previous if key not in wanted}
    for key, value in wanted.items():
        both_maps = isinstance(value, dict) and isinstance(previous.get(key), dict)
        patch[key] = merge_patch(previous[key], value, "") if both_maps else value
    if kind == "Pod":
        del patch["spec"]
    if kind == "Deployment" and wanted["spec"].get("strategy", {}).get("type") == "Recreate":
        # The server filled this in by default, and would now refuse it.
        patch["spec"]["strategy"] = patch["spec"]["strategy"] | {"rollingUpdate": None}
    return patch


def delete(api: Api, target: Target, live: Obj, *, force: bool = False) -> None:
    """Delete the object, and return when it has gone."""
    options: Obj = {"propagationPolicy": "Background", "preconditions": {"uid": uid_of(live)}}
    # No kubelet would ever confirm the end of a pod on a node that does not exist.
    stranded = target.resource.kind == "Pod" and not api.find(paths.node(node_of(live) or "-"))
    if controller_of(live).get("kind") == "StatefulSet":
        _await_stateful_set(api, controller_of(live)["name"], target.namespace)
    api.delete(target.path, options | ({"gracePeriodSeconds": 0} if force or stranded else {}))
    if target.resource.kind in ("PersistentVolume", "PersistentVolumeClaim", "ResourceClaim"):
        _require_unused(api, target, live)
    if not poll(lambda: uid_of(api.find(target.path) or {}) != uid_of(live), _GONE_SECONDS):
        raise InputError(
            f"{target} is still Terminating after {_GONE_SECONDS} s. Its node may be silent, "
            "or it has a finalizer. Pass force=True, or reset the cluster."
        )


def _await_stateful_set(api: Api, name: str, namespace: str) -> None:
    """Wait until the controller has seen the last edit, or it could remake a pod as it was."""
    path = f"{paths.within(KINDS['StatefulSet'].path, namespace)}/{paths.segment(name)}"

    def has_caught_up() -> bool:
        owner = api.find(path)
        seen = dig(owner, "status", "observedGeneration")
        return bool(seen == dig(owner, "metadata", "generation"))

    poll(has_caught_up, timeout=3)


def _require_unused(api: Api, target: Target, deleted: Obj) -> None:
    """Raise if the deleted claim or volume is in use, since it will not go until that ends."""
    if target.resource.kind == "PersistentVolume":
        holder = dig(deleted, "spec", "claimRef", "uid")
        claims = api.items(KINDS["PersistentVolumeClaim"].path)
        users = [claim for claim in claims if uid_of(claim) == holder and not is_terminating(claim)]
        noun = "claim"
    else:
        pods = api.items(paths.within(paths.PODS, target.namespace))
        placed = [pod for pod in pods if node_of(pod) and is_active(pod)]
        names = device_claim_names if target.resource.kind == "ResourceClaim" else claim_names
        users = [pod for pod in placed if target.name in names(pod)]
        noun = "pod"
    if users and api.find(target.path):
        raise InputError(
            f"{target} is Terminating, and stays while the {noun} {name_of(users[0])} uses it. "
            f"Delete that {noun} too, or reset the cluster."
        )
