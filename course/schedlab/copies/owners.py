"""Gives every pod of a dump an owner that will be in the copy, and that will replace it."""

import hashlib
import uuid
from collections.abc import Callable

from schedlab.explain.phrases import title_of
from schedlab.explain.stand_ins import is_pod_owner, with_stand_ins
from schedlab.rules.kinds import KINDS
from schedlab.rules.objects import (
    Obj,
    annotations_of,
    controller_of,
    dig,
    is_finished,
    labels_of,
    name_of,
    namespace_of,
    uid_of,
)
from schedlab.rules.requests import requests_of
from schedlab.rules.snapshot import FIELDS, Snapshot
from schedlab.rules.volumes import named_claims
from schedlab.rules.workloads import HASH_LABEL, wanted_pods

# On a ReplicaSet: the `kind/name` of what really looks after its pods, such as an operator's.
OWNER = "schedlab/owner"
_LONGEST_NAME = 50

Key = tuple[str, str, str]


def key_of(obj: Obj) -> Key:
    return _key(obj["kind"], namespace_of(obj), name_of(obj))


def _key(kind: str, namespace: str, name: str) -> Key:
    return kind, namespace if kind not in KINDS or KINDS[kind].namespaced else "", name


def new_uid(key: Key) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, "/".join(key)))


def app_title(workload: Obj) -> str:
    """Return the `kind/name` by which the cluster's owner knows the workload."""
    return annotations_of(workload).get(OWNER) or title_of(workload)


def with_owners(dumped: Snapshot, stays_a_job: Callable[[Obj], bool]) -> Snapshot:
    """Return the dump with sound ids, references that resolve, and stand-ins. It is not changed."""
    uids, taken = {}, set()
    for obj in dumped.objects:
        # A tool may have stripped the ids, or put one word in the place of them all.
        is_sound = uid_of(obj).replace("-", "").isalnum() and uid_of(obj) not in taken
        uids[key_of(obj)] = uid_of(obj) if is_sound else new_uid(key_of(obj))
        taken.add(uid_of(obj))
    titles: dict[str, str] = {}
    replaced: set[Key] = set()

    def owned(obj: Obj) -> Obj:
        metadata = obj["metadata"] | {"uid": uids[key_of(obj)], "ownerReferences": None}
        if not (owner := controller_of(obj)):
            return obj | {"metadata": metadata}
        key = _key(owner["kind"], namespace_of(obj), owner["name"])
        title = f"{owner['kind'].lower()}/{owner['name']}"
        is_pod = obj["kind"] == "Pod" and owner["kind"] != "Node"
        needs_one = is_pod and not is_finished(obj)
        if needs_one and (not is_pod_owner(owner) or (key[0] == "Job" and not stays_a_job(obj))):
            replaced.add(key)
            key = "ReplicaSet", key[1], _stand_in_name(title, obj)
            titles[new_uid(key)] = title
        if key in uids or needs_one:
            reference = {"apiVersion": KINDS[key[0]].api_version, "kind": key[0], "name": key[2]}
            uid = uids.get(key) or new_uid(key)
            metadata["ownerReferences"] = [reference | {"uid": uid, "controller": True}]
        elif obj["kind"] == "ReplicaSet":
            if owner["kind"] == "Deployment" and HASH_LABEL in labels_of(obj):
                title = f"deployment/{name_of(obj).removesuffix('-' + labels_of(obj)[HASH_LABEL])}"
            titles[metadata["uid"]] = title
        return obj | {"metadata": metadata}

    lists = {field: list(map(owned, getattr(dumped, field))) for field in FIELDS.values()}
    snapshot = dumped.changed(**lists)
    # A Deployment's history is often most of the ReplicaSets, and cannot be rolled back to here.
    idle = (
        one for one in snapshot.replicasets if not wanted_pods(one) and not snapshot.pods_of(one)
    )
    history = {uid_of(one) for one in idle if controller_of(one) or uid_of(one) in titles}
    used = [one for one in snapshot.replicasets if uid_of(one) not in history]
    snapshot = snapshot.changed(replicasets=used)
    # These Jobs' pods now belong to stand-ins, so each Job would make others.
    for job in snapshot.jobs:
        if key_of(job) in replaced:
            job["spec"] = job["spec"] | {"parallelism": 0}
    snapshot = with_stand_ins(snapshot)
    for replica_set in snapshot.replicasets:
        if title := titles.get(uid_of(replica_set)):
            replica_set["metadata"]["annotations"] = annotations_of(replica_set) | {OWNER: title}
    return snapshot


def _stand_in_name(title: str, pod: Obj) -> str:
    """Name a ReplicaSet for the pods of this owner that are alike. An operator's often differ."""
    likeness = title, named_claims(pod), requests_of(pod), dig(pod, "spec", "affinity")
    digest = hashlib.sha256(repr(likeness).encode()).hexdigest()[:6]
    return f"{title.replace('/', '-')[:_LONGEST_NAME].rstrip('.-')}-{digest}"
