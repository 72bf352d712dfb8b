"""`Cluster.explain`: finds what the target means, and gathers the evidence for its story."""

import re
from dataclasses import replace
from functools import cache

from schedlab.api import paths
from schedlab.backends.scheduler_log import read_log
from schedlab.errors import InputError
from schedlab.explain import Explanation
from schedlab.explain.stories import (
    Evidence,
    explain_gone,
    explain_manifest,
    explain_pod,
    explain_workload,
)
from schedlab.explain.stories.evidence import title_of
from schedlab.kube.apply import dry_run
from schedlab.kube.connection import Connection
from schedlab.kube.settle import settle
from schedlab.kube.snapshots import take_snapshot
from schedlab.manifests import read_manifest
from schedlab.manifests.reader import SUFFIXES
from schedlab.rules.objects import Obj, controller_of, dig, name_of, namespace_of, uid_of
from schedlab.rules.snapshot import PODS_AND_WORKLOADS, Snapshot
from schedlab.wording import did_you_mean

_REFERENCE = re.compile(r"[^\s:{]*")
# A pod made a moment ago has no story yet. A busy cluster is explained as it stands.
_SETTLE_SECONDS = 2


def explain(connection: Connection, target: object, namespace: str = "default") -> Explanation:
    """`target` is a name, `kind/name`, or a manifest in any form that `apply` takes."""
    if isinstance(target, str) and _is_reference(target.strip()):
        return _explain_reference(connection, target.strip(), namespace)
    if live := _read_from_cluster(connection, target):
        return _explain_reference(connection, title_of(live), namespace_of(live))
    return _explain_manifest(connection, target, namespace)


def _is_reference(text: str) -> bool:
    return bool(_REFERENCE.fullmatch(text)) and not text.lower().endswith(SUFFIXES)


def _read_from_cluster(connection: Connection, target: object) -> Obj | None:
    """The live object, where `target` is a model or dict that the API server returned."""
    metadata = getattr(target, "metadata", None)
    uid = getattr(metadata, "uid", None) or dig(target, "metadata", "uid")
    if not uid:
        return None
    snapshot = take_snapshot(connection.api)
    return next((obj for obj in snapshot.pods + snapshot.workloads if uid_of(obj) == uid), None)


def _explain_reference(connection: Connection, reference: str, namespace: str) -> Explanation:
    target = connection.kinds.for_reference(reference, namespace)
    if target.resource.kind not in PODS_AND_WORKLOADS:
        raise InputError(
            f'Cannot explain a {target.resource.kind}. Name a pod or "deployment/web".'
        )
    # A bare name may be a workload's too.
    kinds = (target.resource.kind,) if "/" in reference else PODS_AND_WORKLOADS
    snapshot = settle(connection, _SETTLE_SECONDS).snapshot
    evidence = Evidence(
        snapshot,
        events=cache(lambda: connection.api.items(paths.within(paths.EVENTS, namespace))),
        scheduler_log=lambda: read_log(connection.home, connection.api),
    )
    candidates = [obj for obj in snapshot.pods + snapshot.workloads if obj["kind"] in kinds]
    for obj in candidates:
        if (name_of(obj), namespace_of(obj)) == (target.name, namespace):
            return (explain_pod if obj["kind"] == "Pod" else explain_workload)(obj, evidence)
    if "Pod" in kinds and (story := explain_gone(target.name, namespace, evidence)):
        return story
    advice = _advice(target.name, namespace, candidates, snapshot)
    raise InputError(f'There is no {target.resource.kind.lower()} "{target.name}".{advice}')


def _advice(name: str, namespace: str, candidates: list[Obj], snapshot: Snapshot) -> str:
    namespaces = [name_of(found) for found in snapshot.namespaces]
    if namespace not in namespaces:
        return f' There is no namespace "{namespace}".{did_you_mean(namespace, namespaces)}'
    for obj in snapshot.pods + snapshot.workloads:
        if name_of(obj) == name:
            if namespace_of(obj) == namespace:
                return f' Did you mean "{title_of(obj)}"?'
            return f' There is {title_of(obj)} in the namespace "{namespace_of(obj)}".'
    here = [obj for obj in candidates if namespace_of(obj) == namespace]
    if guess := did_you_mean(name, map(name_of, here)):
        return guess
    names = sorted(name_of(obj) for obj in here if not controller_of(obj))
    return f" There are: {', '.join(names[:10])}." if names else ""


def _explain_manifest(connection: Connection, source: object, namespace: str) -> Explanation:
    documents = [
        found
        for found in read_manifest(source)
        if found.body.get("kind") in (*PODS_AND_WORKLOADS, "Job")
    ]
    if not documents:
        raise InputError("This manifest has no pod to explain. Give a Pod or a Deployment.")
    first, *others = documents
    stored = dry_run(connection.api, connection.kinds, first, namespace)
    story = explain_manifest(stored, settle(connection, _SETTLE_SECONDS).snapshot)
    if others:
        note = f"The manifest makes pods from {len(documents)} objects. This is about the first."
        return replace(story, notes=[*story.notes, note])
    return story
