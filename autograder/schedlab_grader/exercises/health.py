"""Tells a broken cluster, which cannot be judged, from one that the answer has obstructed."""

from schedlab.api import Refused, paths
from schedlab.files import read_json
from schedlab.kube.connection import Connection
from schedlab.kube.verbs.run import manifest_to_run
from schedlab.polling import poll
from schedlab.rules.layout import PAUSE_IMAGE, SILENT
from schedlab.rules.objects import (
    annotations_of,
    condition,
    content,
    is_finished,
    is_ready,
    name_of,
    namespace_of,
    node_of,
)

# The objects of these groups decide which requests the API server serves.
_API_RULES = tuple(
    f"/apis/{group}."
    for group in ("admissionregistration", "apiregistration", "flowcontrol", "rbac")
)


def responds_to_a_pod(connection: Connection, seconds: float) -> bool:
    """Whether a test pod runs, or is kept from running by something that a user has done."""
    api, spec = connection.api, connection.spec
    canary = manifest_to_run("canary", PAUSE_IMAGE, tolerations=[{"operator": "Exists"}])
    canary["metadata"] = {"generateName": "schedlab-canary-"}
    try:
        path = paths.of(api.post(paths.within(paths.PODS, "kube-system"), canary))
    except Refused:
        return True  # By a quota or a policy, or because its ServiceAccount has been deleted.

    def has_an_outcome() -> bool:
        pod = api.find(path)
        if pod is None or is_ready(pod) or is_finished(pod):
            return True
        if not node_of(pod):
            return condition(pod, "PodScheduled").get("reason") == "Unschedulable"
        node = api.find(paths.node(node_of(pod)))
        return node is None or not spec.has_kubelet(name_of(node)) or SILENT in annotations_of(node)

    try:
        return poll(has_an_outcome, seconds)
    finally:
        api.delete(path, {"gracePeriodSeconds": 0})


def altered_api_rules(connection: Connection) -> list[str]:
    """Webhooks, policies, permissions and the like that are not as the cluster began."""
    altered = []
    for path, originals in read_json(connection.home.baseline_file).items():
        if not path.startswith(_API_RULES):
            continue
        try:
            present = connection.api.items(path)
        except Refused as error:
            if error.code != 403:
                raise
            return ["the administrator's permissions"]
        had, has = (
            {(obj["kind"], namespace_of(obj), name_of(obj)): content(obj) for obj in objects}
            for objects in (originals, present)
        )
        changed = [key for key in had | has if had.get(key) != has.get(key)]
        altered += [f"the {kind} {name}" for kind, _, name in changed]
    return altered
