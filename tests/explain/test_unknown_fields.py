"""Run with SCHEDLAB_REWRITE=1 to write pod_spec.json afresh, after a change of Kubernetes."""

import json
import os
from pathlib import Path

import pytest

from schedlab.explain import unknown_fields as module
from schedlab.explain.unknown_fields import unknown_fields, unknown_values
from tests.explain.builders import container, pod, spread

STORED = Path(module.__file__).with_name("pod_spec.json")


def cut_down(schemas, name, types):
    """Add the named type to `types`, with all that it leads to. Return its short name."""
    short = name.rpartition(".")[2]
    if "properties" not in schemas[name]:
        return None
    if short not in types:
        types[short] = fields = {}
        for field, node in schemas[name]["properties"].items():
            node = node.get("items", node)
            reference = node.get("allOf", [node])[0].get("$ref", "").rpartition("/")[2]
            fields[field] = cut_down(schemas, reference, types) if reference else node.get("enum")
    return short


def test_the_stored_schema_is_the_api_servers(cluster):
    schemas = cluster.connection.api.get("/openapi/v3/api/v1")["components"]["schemas"]
    types = {}
    cut_down(schemas, "io.k8s.api.core.v1.PodSpec", types)
    if os.environ.get("SCHEDLAB_REWRITE"):
        rows = (f"{json.dumps(name)}: {json.dumps(types[name])}" for name in sorted(types))
        STORED.write_text("{\n" + ",\n".join(rows) + "\n}\n")
    assert json.loads(STORED.read_text()) == types
    for live in cluster.snapshot().pods:
        assert unknown_fields(live) + unknown_values(live) == []


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"schedulingGroup": {"podGroupName": "g"}}, "spec.schedulingGroup"),
        ({"containers": [container(warmth=3), container(warmth=4)]}, "spec.containers.warmth"),
        ({"topologySpreadConstraints": spread(fair=True)}, "spec.topologySpreadConstraints.fair"),
        ({"tolerations": [{"key": "sla", "operator": "Gt"}]}, "spec.tolerations.operator: Gt"),
    ],
)
def test_what_is_newer_is_named_once_at_any_depth(spec, named):
    (found,) = unknown_fields(pod(**spec)) + unknown_values(pod(**spec))
    assert f"{named}, which Kubernetes 1.34 does not have" in found


def test_the_keys_of_a_map_are_not_fields():
    known = pod(nodeSelector={"any": "x"}, requests={"a.b/c": 1}, tolerations=[{"effect": ""}])
    assert unknown_fields(known) + unknown_values(known) == []
