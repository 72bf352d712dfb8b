import json

import pytest
import yaml

from schedlab import NODES
from tests.commands import schedlab
from tests.explain.builders import pod


def test_json_for_a_live_pod(cluster):
    cluster.cordon("node01")
    cluster.taint("node01", "spray=mortein:NoSchedule")
    cluster.run("bee")
    nodes = json.loads(schedlab("explain", "bee", "--json").stdout)["nodes"]
    assert list(nodes) == list(NODES)
    assert nodes["node02"] == {"fits": True, "reasons": []}
    assert nodes["node01"] == {
        "fits": False,
        "reasons": [
            {"plugin": "NodeUnschedulable", "message": "Is cordoned: closed to new pods."},
            {"plugin": "TaintToleration", "message": "Has the taint spray=mortein:NoSchedule."},
        ],
    }


def test_a_file_or_standard_input(cluster, tmp_path):
    file = tmp_path / "bee"
    file.write_text(yaml.safe_dump(pod("bee")))
    text = schedlab("explain", "-f", file).stdout
    assert text.startswith("bee would fit node01, node02 or node03.")
    assert schedlab("explain", "-f", "-", input=file.read_text()).stdout == text


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["bee", "wasp"], "Give either"),
        (["kube-proxi", "-n", "kube-system"], 'Did you mean "kube-proxy"?'),
    ],
)
def test_mistakes_get_a_message(cluster, arguments, words):
    done = schedlab("explain", *arguments, check=False)
    assert done.returncode != 0
    assert words in done.stderr
    assert "Traceback" not in done.stderr
