"""Schedulers that a student configures. Both backends must agree."""

import re
import subprocess

import pytest

from schedlab.errors import InputError
from schedlab.rules.layout import GPU, ZONE
from schedlab.rules.objects import name_of, node_of, scheduler_of
from schedlab.rules.profiles import answer_to

pytestmark = pytest.mark.contract

HEAD = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
PACKER = f"""{HEAD}profiles:
- schedulerName: packer
  plugins:
    score:
      disabled: [{{name: "*"}}]
      enabled: [{{name: NodeResourcesFit, weight: 2}}]
  pluginConfig:
  - name: NodeResourcesFit
    args:
      scoringStrategy:
        type: MostAllocated
        resources: [{{name: {GPU}, weight: 1}}]
"""
MINE = {"schedulerName": "packer"}


def configuration(name="packer", **profile):
    head = dict(line.split(": ") for line in HEAD.splitlines())
    return head | {"profiles": [{"schedulerName": name, **profile}]}


def only_on(key, value):
    terms = [{"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}]
    added = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return configuration(pluginConfig=[{"name": "NodeAffinity", "args": {"addedAffinity": added}}])


def kubectl(cluster, *arguments, text=None):
    command = [cluster.connection.home.kubectl, *arguments]
    return subprocess.run(command, input=text, text=True, capture_output=True, check=True).stdout


def hosts(cluster):
    cluster.wait()
    return sorted(node_of(pod) for pod in cluster.snapshot().pods if scheduler_of(pod) == "packer")


@pytest.mark.core
def test_kubectl_alone_starts_a_scheduler_that_packs_and_a_reset_removes_it(cluster):
    cluster.set_gpus(cluster.workers, 4)
    cluster.run("train", replicas=4, gpus=1, spec=MINE)
    assert hosts(cluster) == [""] * 4
    saved = "\ufeff" + PACKER.replace("\n", "\r\n")
    kubectl(cluster, "create", "configmap", "any", "--from-file=a.yml=/dev/stdin", text=saved)
    assert hosts(cluster) == [hosts(cluster)[0]] * 4 != [""] * 4
    assert "Serving packer." in kubectl(cluster, "describe", "configmap", "any")

    stories = [
        cluster.explain(name_of(pod)) for pod in cluster.snapshot().pods if "train" in name_of(pod)
    ]
    scores = sorted(story.scores[story.node]["NodeResourcesFit"] for story in stories)
    assert scores == [50, 100, 150, 200]
    text = "\n".join(map(str, stories))
    assert f"scores {GPU} by MostAllocated" in text
    assert "more CPU and memory left" not in text
    assert "Binding" not in text

    cluster.reset()
    assert list(cluster.snapshot().profiles) == ["default-scheduler"]
    cluster.run("late", spec=MINE)
    assert hosts(cluster) == [""]
    assert "default scheduler ignores it" in cluster.explain("late").headline


def test_an_edit_takes_over_the_waiting_pods(cluster):
    cluster.label("node02", "pool=b")
    cluster.apply(only_on("pool", "a"))
    cluster.run("web", spec=MINE)
    story = cluster.explain("web")
    assert "the addedAffinity of the profile packer asks for" in str(story)
    assert "scheduler-enforced node affinity" in story.scheduler_message
    assert "Serving packer" in str(cluster.apply(only_on("pool", "b")))
    assert hosts(cluster) == ["node02"]
    assert len(cluster.snapshot().configurations) == 1


def test_a_refusal_names_the_students_line_and_leaves_the_old_scheduler(cluster):
    cluster.apply(PACKER)
    wrong = "# A comment.\n\n" + PACKER.replace("MostAllocated", "Most")
    with pytest.raises(
        InputError, match=r'Line 15: The scheduler says: .*Unsupported value: "Most"'
    ):
        cluster.apply(wrong)
    cluster.run("web", spec=MINE)
    assert hosts(cluster) != [""]
    with pytest.raises(InputError, match="Line 15"):
        cluster.apply(wrong.replace("packer", "other"))
    assert len(cluster.snapshot().configurations) == 1


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (
            PACKER.replace("enabled: [{name: NodeResourcesFit", "enabled: [{name: NodeResourceFit"),
            'Line 8: .*Did you mean "NodeResourcesFit"',
        ),
        (PACKER.replace("scoringStrategy", "scoringStrategi"), "Line 12: .*unknown field"),
        (PACKER.replace("  plugins:", "  plugns:"), "Line 5: .*unknown field"),
        (PACKER.replace("weight: 2", "weight: two"), "Line 8: .*int32"),
        (PACKER.replace("weight: 1", "weight: 500"), "Line 14: .*valid range"),
        (PACKER.replace("MostAllocated", "RequestedToCapacityRatio"), "crashed"),
        (PACKER + "percentageOfNodesToScore: 200", r"Line 15: .*\[0-100\]"),
        (PACKER.replace("MostAllocated", r'"\a\U000E0001"'), "Line 13: .*Unsupported value"),
        (PACKER + "- schedulerName: packer\n", "Line 15: .*Duplicate"),
        (PACKER + "extenders: [{urlPrefix: 'http://127.0.0.1:0'}]", "Line 15: An extender"),
        (PACKER + "Extenders: [{urlPrefix: 'http://127.0.0.1:0'}]", "Line 15: .*unknown field"),
        (PACKER + "clientConnection: {kubeconfig: other}", "Line 15: .*only this cluster"),
        (PACKER.replace("packer", "default-scheduler"), "Line 4: .*another schedulerName"),
        (PACKER.replace("rName", "rname"), "Line 4: Give each item"),
        (PACKER.partition("\n")[2], "Begin with the lines"),
        (HEAD + "profiles: {schedulerName: packer}", "Line 3: profiles is a list"),
        (HEAD + "profiles:\n" + "- schedulerName: a\n" * 9, "may have 8 profiles"),
        (PACKER.replace("/v1", "/v1beta3"), 'Line 1: Write "apiVersion'),
        (PACKER.replace("  pluginConfig", "\tpluginConfig"), "Line 9"),
    ],
)
def test_a_config_map_says_why_it_was_refused(cluster, text, says):
    stored = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "mine"}}
    said = str(cluster.apply(stored | {"data": {"config": text}}))
    cluster.run("web", spec=MINE)
    for told in (said, cluster.explain("web").headline):
        assert re.search(f"(?s)Refused\\. .*{says}", told), told


def test_a_slip_that_the_scheduler_passes_over_is_pointed_out(cluster):
    said = cluster.apply(PACKER.replace("- name: NodeResourcesFit", "- name: NodeResourceFit"))
    assert 'Line 10: No plugin is called "NodeResourceFit"' in str(said)
    assert "Line 8: A weight of 0" in str(cluster.apply(PACKER.replace("weight: 2", "weight: 0")))


def test_a_null_where_the_scheduler_allows_one_does_no_harm(cluster):
    odd = {"name": "Unknown", "args": {"disabled": [{"name": 5}]}}
    off = {"disabled": [None, {"name": None}], "enabled": None}
    cluster.apply(configuration(plugins={"score": off, "filter": None}, pluginConfig=[None, odd]))
    cluster.run("web", spec=MINE)
    assert cluster.explain("web").node in cluster.workers


def test_a_fourth_scheduler_or_a_taken_name_waits_its_turn(cluster):
    def statuses():
        cluster.wait()
        return {name_of(one): answer_to(one) for one in cluster.snapshot().configurations}

    def store(name, profile):
        text = PACKER.replace("packer", profile)
        kubectl(cluster, "create", "configmap", name, f"--from-literal=config={text}")

    for name, profile in (
        ("a", "one"),
        ("twin", "one"),
        ("b", "two"),
        ("c", "three"),
        ("d", "four"),
    ):
        store(name, profile)
        said = statuses()
        if name == "twin":
            assert "served by the ConfigMap a in default" in said["twin"]
            cluster.delete("configmap/twin")
    assert "which is the limit" in said["d"]
    kubectl(cluster, "delete", "configmap", "a")
    assert statuses() == {"b": "Serving two.", "c": "Serving three.", "d": "Serving four."}


def test_the_explainer_follows_a_profile_that_filters_otherwise(cluster):
    cluster.taint(cluster.workers, "closed=yes:NoSchedule")
    cluster.apply(configuration(plugins={"filter": {"disabled": [{"name": "TaintToleration"}]}}))
    cluster.run("web", node_selector={"kubernetes.io/hostname": "node01"}, spec=MINE)
    assert hosts(cluster) == ["node01"]
    assert cluster.explain("web").verdicts["node01"].fits


def test_default_spread_that_holds_a_replica_back_settles_and_is_explained(cluster):
    cluster.label(["node01", "node02"], {ZONE: "a"})
    cluster.label("node03", {ZONE: "b"})
    cluster.cordon("node03")
    rule = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    arguments = {"defaultingType": "List", "defaultConstraints": [rule]}
    cluster.apply(configuration(pluginConfig=[{"name": "PodTopologySpread", "args": arguments}]))
    cluster.run("web", replicas=2, spec=MINE)
    assert hosts(cluster).count("") == 1
    [waiting] = [pod for pod in cluster.snapshot().pods if not node_of(pod)]
    assert cluster.explain(name_of(waiting)).verdicts["node01"].plugins == {"PodTopologySpread"}


@pytest.mark.parametrize(
    ("plugins", "says"),
    [
        ({"preScore": {"disabled": [{"name": "*"}]}}, "a plugin fails"),
        ({"score": {"disabled": [{"name": "*"}]}}, "With no plugin to score them"),
    ],
)
def test_a_profile_with_a_step_turned_off_settles_and_is_explained(cluster, plugins, says):
    cluster.apply(configuration(plugins=plugins))
    cluster.run("web", spec=MINE)
    cluster.wait()
    assert says in str(cluster.explain("web"))
