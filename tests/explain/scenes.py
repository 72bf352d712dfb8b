"""Sets up the scenarios that come as YAML, and compares a dump's explanations with live ones."""

import re

import yaml

from schedlab import explain_dump
from schedlab.rules.objects import name_of, namespace_of
from schedlab.rules.snapshot import FIELDS
from tests.commands import kubectl

EVERYTHING = ",".join([*FIELDS.values(), "events"])
# How a pod came to its node is in the scheduler's log, which no dump has.
_PLACED = re.compile(r"(\S+ is Running on \S+(?:, but it is not Ready)?\.) .*")


def set_nodes(cluster, nodes):
    for node, state in nodes.items():
        if "labels" in state:
            cluster.label(node, state["labels"], overwrite=True)
        if "taints" in state:
            cluster.taint(node, *state["taints"])
        if state.get("cordoned"):
            cluster.cordon(node)


def dump_of(cluster, kinds=EVERYTHING, output="json"):
    return kubectl(cluster, "get", kinds, "-A", "-o", output).stdout


def comparable(story):
    found = story.to_json() | {
        "scores": {},
        "fix_command": bool(story.recipe and story.recipe.command),
    }
    found["headline"] = _PLACED.sub(r"\1", found["headline"])
    found["notes"] = [note.replace(", with the same --from", "") for note in story.notes]
    # kubectl sorts the keys.
    found["fix"] = re.findall("^#.*", story.fix, re.M), yaml.safe_load(story.fix)
    return found


def assert_the_dump_says_the_same(cluster, output="json"):
    """Of every pod and workload in the default namespace."""
    dump, snapshot = dump_of(cluster, output=output), cluster.snapshot()
    for obj in snapshot.pods + snapshot.workloads:
        if namespace_of(obj) == "default":
            target = f"{obj['kind'].lower()}/{name_of(obj)}"
            dumped, live = explain_dump(dump, target), cluster.explain(target)
            assert comparable(dumped) == comparable(live), f"{dumped}\n\n{live}"
    return dump
