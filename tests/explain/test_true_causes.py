"""What other people's clusters have, in made-up dumps: never a wrong cause, or harmful advice."""

from functools import partial
from pathlib import Path

import pytest

from schedlab import explain_dump
from schedlab.explain.dumps import explain_file_on_dump
from schedlab.manifests import read_manifest
from schedlab.rules.layout import HOSTNAME, ZONE
from schedlab.rules.objects import reference_to
from schedlab.rules.well_known import TABLE, Sort, owned_label, owned_taint
from tests.explain.builders import (
    PREFERRED,
    WEB,
    node,
    nominated,
    placed,
    pod,
    spread,
    term,
    thing,
    workload,
)

DUMPS = Path(__file__).parent / "dumps"
GPU = "nvidia.com/gpu"
MASTER = node("cp", taints=["node-role.kubernetes.io/control-plane:NoSchedule"])
DNS = placed("cp", "dns", namespace="kube-system")


def dump(*objects):
    return {"kind": "List", "items": [MASTER, DNS, *objects]}


def said(*objects, target="p"):
    return " ".join(str(explain_dump(dump(*objects), target)).split())


def forecast(manifest, *objects):
    return explain_file_on_dump(dump(*objects), read_manifest(manifest), "default")


def refused(message, **spec):
    scheduled = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    return pod(**spec) | {"status": {"conditions": [scheduled | {"message": message}]}}


def keys_of(*sorts):
    rows = (row for row in TABLE if row.sort in sorts)
    return [(key.replace("*", "x"), row) for row in rows for key in row.keys.split()]


@pytest.mark.parametrize(
    ("name", "ask", "wanted", "unwanted"),
    [
        ("refused-resize", "web", "n1", "0 of 4 cpu left"),
        ("nominated-for-a-volume", None, "db", "preemption"),
        ("nominated-for-a-volume", "db", "waits for ebs.csi.aws.com", "preempt"),
        ("every-namespace", "web", "cache", "can take"),
        ("newer-field", "w", "schedulingGroup", "can take"),
    ],
)
def test_the_samples(name, ask, wanted, unwanted):
    text = str(explain_dump(DUMPS / f"{name}.json", ask))
    assert wanted in text and unwanted not in text


@pytest.mark.parametrize(("key", "row"), keys_of(Sort.PASSING_TAINT, Sort.LASTING_TAINT))
def test_no_fix_removes_or_tolerates_a_taint_that_is_anothers(key, row):
    assert owned_taint({"key": key}) is row
    nodes = node("a", labels={"tier": "front"}, taints=[f"{key}:NoSchedule"]), node("b")
    for kind in ("Deployment", "DaemonSet"):
        story = forecast(workload(kind, "site", nodeSelector={"tier": "front"}), *nodes)
        assert key not in story.fix
        if kind == "Deployment":
            assert row.story in story.verdicts["a"].reasons[0].message
            assert not story.fix or row.sort is Sort.LASTING_TAINT or "unschedulable" in key


@pytest.mark.parametrize(
    "other", [node("b"), node("b", room={"cpu": "8"}, taints=["db:NoSchedule"])]
)
@pytest.mark.parametrize("subject", [pod, partial(workload, "Deployment", "web")])
def test_a_pod_that_waits_for_an_unwell_node_gets_no_detour(subject, other):
    unwell = node(room={"cpu": "8"}, taints=["node.kubernetes.io/disk-pressure:NoSchedule"])
    story = forecast(subject(requests={"cpu": "3"}), unwell, other)
    assert "It would fit a, but for a taint" in story.notes[0] and not story.fix
    assert forecast(subject(requests={"cpu": "3"}), other).fix


@pytest.mark.parametrize(("key", "row"), keys_of(Sort.POOL, Sort.FACT, Sort.PLACE))
def test_no_fix_forges_a_label_that_is_anothers(key, row):
    assert owned_label(key) is row
    story = forecast(pod(nodeSelector={key: "yes"}), node("a"))
    assert "kubectl label" not in story.fix
    (reason,) = story.verdicts["a"].reasons
    assert row.story in reason.message or reason.suggestion or key.startswith("node-role")


@pytest.mark.parametrize(
    ("key", "has", "wants", "is_typo"),
    [
        ("pool", "batch-a", "batch-b", False),
        ("pool", "batch-a", "bacth-a", True),
        ("karpenter.sh/nodepool", "general", "generic", False),
        ("karpenter.sh/nodepool", "general", "genreal", True),
        ("agentpool", "cpu", "gpu", False),
        ("disk", "fast", "fest", True),
    ],
)
def test_a_pool_at_zero_nodes_is_no_typo(key, has, wants, is_typo):
    text = said(node("a", labels={key: has}), pod(nodeSelector={key: wants}))
    assert ("Did you mean" in text) == (f"Ask for {key}={has}" in text) == is_typo


def event(reason, message, time, author="cluster-autoscaler"):
    about = {"involvedObject": {"uid": "u"}, "source": {"component": author}}
    return thing("Event", reason, reason=reason, message=message, lastTimestamp=time, **about)


def test_the_autoscalers_latest_word_counts():
    big = pod(requests={"cpu": "3"})
    big["metadata"]["uid"] = "u"
    coming = event("TriggeredScaleUp", "pod triggered scale-up", "2026-01-01T00:01:00Z")
    failed = event("NotTriggerScaleUp", "max node group size reached", "2026-01-01T00:02:00Z")
    text = said(node(), big, coming)
    assert "pod triggered scale-up" in text and "on its way" in text and "less cpu" not in text
    text = said(node(), big, failed, coming)
    assert "max node group size" in text and "on its way" not in text and "less cpu" in text
    assert "max node group size" in said(node(), big, failed, target=None)


@pytest.mark.parametrize("other", ["amd.com/gpu", "nvidia.com/gpu.shared", "nvidia.com/mig-1g.5gb"])
def test_another_device_is_no_typo(other):
    text = said(node(room={other: "2"}), pod(requests={GPU: "1"}))
    assert f"on a, is {other}" in text and "Did you mean" not in text
    assert (f"Ask for {other}" in text) == other.startswith("nvidia")


def test_a_device_plugin_that_does_not_run_on_the_node():
    plugin = workload("DaemonSet", "nvidia-device-plugin")
    tainted = node("g", labels={"nvidia.com/gpu.present": "true"}, taints=["sku=gpu:NoSchedule"])
    wanting = pod(requests={GPU: "1"}, tolerations=[{"key": "sku", "operator": "Exists"}])
    assert "No DaemonSet here is named like one" in said(tainted, wanting)
    assert "nvidia-device-plugin in default does not run on g. g has the taint sku=gpu" in said(
        tainted, node("b"), wanting, plugin
    )


@pytest.mark.parametrize(
    ("phrase", "heading"),
    [
        ("1 node(s) are not in the mood", "Other causes"),
        ("1 node(s) exceed max volume count", "Volumes"),
        ("1 Insufficient memory", "No room"),
    ],
)
def test_where_we_differ_the_schedulers_word_leads(phrase, heading):
    taint = "1 node(s) had untolerated taint {node-role.kubernetes.io/control-plane: }"
    stuck = refused(f"0/2 nodes are available: {phrase}, {taint}. preemption: 0/2 nodes are...")
    ((cause, (entry,)),) = explain_dump(dump(node(), stuck)).causes
    assert (cause, entry.detail) == (heading, f"The scheduler says: {phrase}.")
    story = explain_dump(dump(node(), stuck), "p")
    assert story.headline.startswith(f'p is Pending: the scheduler says "{phrase}".')
    assert "can take" not in str(story) and not story.fix


def test_a_like_reason_on_the_control_plane_does_not_hide_a_difference():
    message = "0/2 nodes are available: 1 Insufficient cpu, 1 node(s) had untolerated taint(s)."
    stuck = refused(message, requests={"cpu": "3"})
    assert 'the scheduler says "1 Insufficient cpu"' in said(node(room={"cpu": "8"}), stuck)


def test_a_node_that_has_since_gone_is_no_difference():
    message = "0/3 nodes are available: 1 node(s) were unschedulable, 2 Insufficient cpu."
    text = said(node(), refused(message, requests={"cpu": "3"}))
    assert "it fits on no node" in text and "Ask for less cpu" in text


def test_an_older_schedulers_wording_is_no_difference():
    message = "0/2 nodes are available: 2 node(s) didn't match node selector."
    assert "it fits on no node" in said(node(), refused(message, nodeSelector={"disk": "ssd"}))


def test_a_closed_node_with_room_is_not_called_a_shortage():
    free = node("b", room={GPU: "1"}, taints=["team=vision:NoSchedule"])
    three = workload("Deployment", "web", replicas=3, requests={GPU: "1"})
    text = str(forecast(three, node(room={GPU: "1"}), free))
    assert "There is more elsewhere, but b has the taint team=vision" in text
    assert "a lack of" not in text


def test_a_nomination_is_a_preemption_only_while_weaker_pods_leave():
    nominee = nominated("a", "p", priority=9)
    assert "preempt" not in said(node(), nominee)
    assert "has preempted pods on a" in said(node(), nominee, placed("a", terminating=True))


def test_a_newer_field_turns_will_into_may():
    newer = workload("Deployment", "web", replicas=2, warmth=3, nodeSelector={"disk": "sdd"})
    story = forecast(newer, node(labels={"disk": "ssd"}))
    assert "would" not in story.headline and "spec.warmth" in story.unmodelled[0]
    assert "Then both pods may run." in story.fix


def test_admission_that_clouds_turn_on_turns_will_into_may():
    story = forecast(pod(requests={GPU: "1"}), node(room={GPU: "1"}, taints=[f"{GPU}:NoSchedule"]))
    assert story.headline.startswith("p may stay Pending")
    assert "ExtendedResourceToleration" in str(story)
    space = thing("Namespace", "default")
    space["metadata"]["annotations"] = {"scheduler.alpha.kubernetes.io/node-selector": "team=a"}
    assert forecast(pod(), node(), space).headline == "p may fit a."


def test_a_toleration_that_admission_added_counts_for_the_next_pod():
    tolerant = [{"key": GPU, "operator": "Exists", "effect": "NoSchedule"}]
    db = workload("StatefulSet", "db", replicas=2, requests={GPU: "1"})
    db["metadata"]["uid"] = "u"
    first = placed("a", "db-0", requests={GPU: "1"}, tolerations=tolerant)
    first["metadata"]["ownerReferences"] = [reference_to(db)]
    gpus = node(room={GPU: "2"}, taints=[f"{GPU}:NoSchedule"])
    story = forecast(
        workload("StatefulSet", "db", replicas=2, requests={GPU: "1"}), gpus, db, first
    )
    assert "run all of its 2 pods" in story.headline and not story.fix


def test_a_device_class_that_serves_a_plain_request_turns_will_into_may():
    serving = thing("DeviceClass", "gpus", spec={"extendedResourceName": GPU})
    story = forecast(pod(requests={GPU: "1"}), node(), serving)
    assert story.headline.startswith("p may stay Pending") and "DeviceClass" in story.unmodelled[0]


def test_a_daemonset_with_priority_preempts(cluster):
    filler = pod("filler", requests={"cpu": "3900m"}, nodeSelector={HOSTNAME: "node02"})
    cluster.apply(filler)
    weak = workload("DaemonSet", "logs", requests={"cpu": "200m"})
    assert "such as system-node-critical" in str(cluster.explain(weak))
    strong = workload(
        "DaemonSet", "logs", requests={"cpu": "200m"}, priorityClassName="system-node-critical"
    )
    assert cluster.explain(strong).headline.endswith("It would preempt other pods on node02.")
    cluster.apply(strong)
    cluster.wait("daemonset/logs")
    assert cluster.snapshot().pod("filler") is None


APART = {"podAntiAffinity": {PREFERRED: [{"weight": 1, "podAffinityTerm": term(key=ZONE)}]}}


@pytest.mark.parametrize(
    ("zones", "spec", "words"),
    [
        ("zz", {"topologySpreadConstraints": spread(key=ZONE)}, f"may use has {ZONE}=z"),
        ("zz", {"affinity": APART}, "they are all one place"),
        ("", {"affinity": APART}, "and so does nothing. No node has that label."),
        ("xy", {"topologySpreadConstraints": spread({"app": "wbe"})}, "not even its own"),
        ("xy", {"topologySpreadConstraints": spread(key=ZONE), "affinity": APART}, None),
    ],
)
def test_a_rule_that_does_nothing_for_a_running_pod(zones, spec, words):
    nodes = [
        node(name, labels={ZONE: zone} if zones else {})
        for name, zone in zip("ab", zones or "..", strict=True)
    ]
    notes = explain_dump(dump(*nodes, placed("a", "p", labels=WEB, **spec)), "p").notes[:-1]
    assert words in " ".join(notes) if words else not notes
