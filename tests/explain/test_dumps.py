"""Explaining from a dump, with no cluster."""

import json
import os
import socket
import subprocess
from copy import deepcopy
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from schedlab import InputError, explain_dump
from schedlab.manifests.document import walk
from schedlab.manifests.dump_files import MAX_DUMP_MIB
from schedlab.ui.explanation import explanation_html
from tests.commands import schedlab
from tests.explain.builders import mounts, node, placed, pod, thing
from tests.explain.large_dump import large_dump

FILE = Path(__file__).parent / "two-node-dump.yaml"
TEXT = FILE.read_text()
DUMP = yaml.safe_load(TEXT)
*NODES, TRAINER = DUMP["items"]
GPU_NODE = "ip-10-0-1-11.ec2.internal"


def listing(*items):
    return {"apiVersion": "v1", "kind": "List", "items": list(items)}


def only(dump, *kinds):
    return listing(*(item for item in dump["items"] if item["kind"] in kinds))


def test_a_pod_is_explained_without_a_process_or_a_socket(monkeypatch):
    monkeypatch.delattr(socket, "socket")
    monkeypatch.delattr(subprocess, "Popen")
    story = explain_dump(FILE, "trainer-0")
    assert story.headline == "trainer-0 is Pending: it fits on no node."
    [reason] = story.verdicts[GPU_NODE].reasons
    assert reason.message == "Has the taint nvidia.com/gpu=true:NoSchedule."
    assert "Tolerate nvidia.com/gpu=true:NoSchedule" in story.fix
    assert "kubectl get pods,namespaces,deployments," in story.notes[-1]
    assert "only one namespace" in story.notes[0]


def test_with_no_target_it_lists_what_is_stuck():
    story = explain_dump(FILE)
    detail = f"{GPU_NODE} has the taint nvidia.com/gpu=true:NoSchedule."
    stuck = {"target": "pod/trainer-0", "namespace": "default", "pods": 1, "detail": detail}
    assert story.to_json()["causes"] == [{"cause": "Taints", "stuck": [stuck]}]
    assert detail in str(story)
    assert detail in explanation_html(story)
    assert explain_dump(FILE, namespace="shop").headline.startswith("Nothing in shop is waiting")


def without_kind(item):
    return {key: value for key, value in item.items() if key not in ("kind", "apiVersion")}


FORMS = {
    "JSON": json.dumps(DUMP).encode(),
    "PowerShell": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "a byte-order mark": json.dumps(DUMP, indent=4).encode("utf-8-sig"),
    "pasted": f"```yaml\n{TEXT}```\n".replace("kind: ", "kind:\xa0").encode(),
    "documents": yaml.safe_dump_all(DUMP["items"]).encode(),
    "YAML joined with >>": (
        yaml.safe_dump(listing(*NODES)) + yaml.safe_dump(listing(TRAINER))
    ).encode(),
    "JSON joined with >>": (json.dumps(listing(*NODES)) + json.dumps(TRAINER)).encode(),
    "twice": f"{TEXT}---\n{TEXT}".encode(),
    "typed lists": json.dumps(
        [
            {"kind": "NodeList", "items": list(map(without_kind, NODES))},
            {"kind": "PodList", "items": [without_kind(TRAINER)]},
        ]
    ).encode(),
    "another version": json.dumps(
        listing(
            *NODES,
            TRAINER | {"status": TRAINER["status"] | {"fieldOfTheFuture": {"a": 1}}},
            {"apiVersion": "policy/v1beta1", "kind": "PodSecurityPolicy", "metadata": {}},
            {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "metadata": {"name": "j"}},
        )
    ).encode(),
}


@pytest.mark.parametrize("data", FORMS.values(), ids=FORMS)
def test_each_way_to_save_it_gives_the_same(data, tmp_path):
    (tmp_path / "dump.txt").write_bytes(data)
    assert str(explain_dump(tmp_path / "dump.txt", "trainer-0")) == str(
        explain_dump(TEXT, "trainer-0")
    )


def test_the_command_takes_files_and_standard_input(tmp_path):
    nodes, pods = tmp_path / "nodes.json", tmp_path / "pods.json"
    nodes.write_text(json.dumps(listing(*NODES)))
    pods.write_text(json.dumps(TRAINER))
    home = {"env": os.environ | {"SCHEDLAB_HOME": str(tmp_path / "home")}}
    expected = f"{explain_dump(FILE, 'trainer-0')}\n"
    for arguments in (
        ["--from", nodes, pods],
        ["--from", "-", "--from", pods],
        ["--from", tmp_path],
    ):
        done = schedlab("explain", "po/trainer-0", *arguments, input=nodes.read_text(), **home)
        assert done.stdout == expected
    trial = schedlab("explain", "-f", "-", "--from", FILE, input=json.dumps(pod()), **home)
    assert trial.stdout.startswith("p may fit ip-10-0-2-12.ec2.internal.")
    refused = schedlab("explain", "-f", FILE, check=False, **home)
    assert (refused.returncode, "--from" in refused.stderr) == (2, True)
    assert not (tmp_path / "home").exists()


BOMB = "a0: &a0 [x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("dump", "target", "words"),
    [
        ("\n", None, "It is empty"),
        ("NAME   READY\nbee    1/1\n", None, "such as a table"),
        (json.dumps(DUMP, indent=1)[:300], None, "cut short at line"),
        (TEXT + "- {env: s3cret\n", None, "broken at line"),
        (BOMB, None, "aliases"),
        ("- " * 100_000 + "\n", None, "nested"),
        ("nowhere.yaml", None, 'There is no file "nowhere.yaml"'),
        (7, None, "cannot be an int"),
        (listing(TRAINER), None, "kubectl get nodes"),
        (listing(*NODES), None, "kubectl get pods,"),
        (listing(*NODES, {"kind": "Pod"}), None, "The field 'metadata' is missing"),
        (DUMP, "traner-0", 'in the dump. Did you mean "trainer-0"?'),
        (DUMP, "node/a", 'There is no node "a"'),
        (DUMP, "deploymnet/a", 'Did you mean "deployment"?'),
        (listing(*NODES, pod(namespace="a"), pod(namespace="b")), "p", "Give the namespace"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_bad_input_gets_a_message(dump, target, words):
    with pytest.raises(InputError) as caught:
        explain_dump(dump, target)
    assert words in str(caught.value)
    assert "s3cret" not in str(caught.value)


def test_a_dump_past_the_limit_is_not_read(tmp_path, monkeypatch):
    for name in "ab":
        with (tmp_path / name).open("wb") as file:
            file.truncate(MAX_DUMP_MIB * 2**19 + 1)
    monkeypatch.delattr(Path, "open")
    with pytest.raises(InputError, match=f"larger than {MAX_DUMP_MIB} MiB"):
        explain_dump([tmp_path / "a", tmp_path / "b"])


SMALL = json.loads(json.dumps(large_dump(1)))
SMALL["items"] = SMALL["items"][:7]


@settings(max_examples=150)
@given(
    st.sampled_from([path for path, _ in walk(SMALL)]),
    st.sampled_from([None, "", "x", 7, True, [], {}, [7], {"x": []}]),
)
def test_a_damaged_field_never_ends_in_a_traceback(path, value):
    dump = parent = deepcopy(SMALL)
    for step in path[:-1]:
        parent = parent[step]
    parent[path[-1]] = value
    for target in (None, "everywhere"):
        try:
            assert str(explain_dump(dump, target))
        except InputError as error:
            assert str(error)


@pytest.mark.parametrize("target", [None, "everywhere", "big0", "app0-5d9c-0"])
def test_a_large_cluster_fits_two_screens_and_shows_no_secret(target):
    dump = large_dump(120)
    dump["items"].append(thing("Secret", "key", stringData={"key": "s3cret"}))
    story = explain_dump(dump, target)
    assert sum(len(line) // 120 + 1 for line in str(story).splitlines()) <= 60
    assert "s3cret" not in f"{story}{story.to_json()}{explanation_html(story)}"


def test_the_closest_nodes_lead():
    story = explain_dump(large_dump(120), "big0")
    assert str(story).partition("as they are now:\n")[2].startswith("  ip-10-0-119-17.")
    assert "in place of 4." in story.fix


def test_workloads_are_known_by_their_pods():
    dump = large_dump(4)
    whole = explain_dump(dump, "deploy/everywhere")
    assert (
        explain_dump(only(dump, "Node", "Pod", "Deployment"), "everywhere").fix == whole.fix != ""
    )
    bare = explain_dump(only(dump, "Node", "Pod"), "deploy/everywhere")
    assert (bare.headline, bare.verdicts, bare.fix) == (whole.headline, whole.verdicts, "")
    assert "the dump lacks the Deployment" in bare.notes[0]
    assert explain_dump(only(dump, "Node", "Pod")).causes == explain_dump(dump).causes


def test_a_claim_is_called_missing_only_on_the_schedulers_word():
    def story(message):
        status = {"conditions": [{"type": "PodScheduled", "message": message}]}
        return explain_dump([node(), pod(volumes=mounts("data")) | {"status": status}], "p")

    assert "does not exist" in story('persistentvolumeclaim "data" not found').headline
    unknown = story("1 node(s) had volume node affinity conflict")
    assert unknown.unmodelled == ["volumes that the dump does not describe"]
    assert "persistentvolumeclaims,persistentvolumes,storageclasses" in unknown.notes[-1]
    assert "can take the pod" not in str(unknown)


def test_a_placed_pod_is_not_taken_for_a_pinned_one():
    running = placed("a", "p")
    del running["metadata"]["managedFields"]
    running["status"]["conditions"] = [{"type": "PodScheduled", "status": "True"}]
    story = explain_dump([node(), node("b"), running], "p")
    assert story.headline == "p is Running on a. A dump does not say why this node was chosen."
    assert story.verdicts["b"].fits


def test_another_scheduler_that_has_answered_is_running():
    refused = {"conditions": [{"type": "PodScheduled", "reason": "Unschedulable"}]}
    subject = pod(schedulerName="example.com/packer", requests={"cpu": "3"}) | {"status": refused}
    assert explain_dump([node(), subject]).causes[0].cause == "No room"
    story = explain_dump([node(), subject], "p")
    assert "schedulerName" not in story.fix
    assert story.unmodelled == ["the scheduler example.com/packer, whose rules may differ"]
