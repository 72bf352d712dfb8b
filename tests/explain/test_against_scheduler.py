"""Random pods on random nodes: the explainer must say what the real scheduler says.

SCHEDLAB_PROPERTY_CASES sets the number of pods, and SCHEDLAB_PROPERTY_SEED picks other ones.
"""

import json
import os
import re
from collections import Counter
from copy import deepcopy
from dataclasses import replace

import pytest

from schedlab.backends.scheduler_log import read_log
from schedlab.explain import fitting_nodes, reason_lines, verdicts
from schedlab.explain.filtering import attempt_for
from schedlab.explain.fixes import pod_recipe, smallest_fix
from schedlab.explain.plugins.dynamic_resources import doubts
from schedlab.explain.plugins.volume_binding import with_volumes_bound
from schedlab.explain.scores import read_scores
from schedlab.rules.devices import claim_entries
from schedlab.rules.objects import condition, is_ready, name_of, node_of
from schedlab.rules.volumes import is_bound, volume_name
from tests.explain.builders import REQUIRED, named, with_fix
from tests.explain.devices import CLASSES, RESOURCE_CLAIMS, DeviceDice, restock_devices
from tests.explain.dice import Dice
from tests.explain.rig import NODES, rigged
from tests.explain.storage import (
    CLAIMS,
    CSI_FIXTURES,
    FIXTURES,
    VOLUMES,
    CsiDice,
    StorageDice,
    provision,
    restock,
    restock_csi,
)

CASES = int(os.environ.get("SCHEDLAB_PROPERTY_CASES", "300"))
SEED = os.environ.get("SCHEDLAB_PROPERTY_SEED", "1")
CASES_PER_CLUSTER = 20
# NodeName is missing because the scheduler never sees a pod that has one. See test_stories.py.
PHRASES = {
    "node(s) were unschedulable",
    "node(s) had untolerated taint(s)",
    "node(s) didn't satisfy plugin(s) [NodeAffinity]",
    "pod affinity terms conflict",
    "node(s) didn't match Pod's node affinity/selector",
    "node(s) didn't have free ports for the requested pod ports",
    "Too many pods",
    "Insufficient cpu",
    "Insufficient memory",
    "Insufficient ephemeral-storage",
    "Insufficient example.com/gpu",
    "node(s) didn't match pod topology spread constraints",
    "node(s) didn't match pod topology spread constraints (missing required label)",
    "node(s) didn't match pod affinity rules",
    "node(s) didn't match pod anti-affinity rules",
    "node(s) didn't satisfy existing pods anti-affinity rules",
}
NO_VOLUMES = "node(s) didn't find available persistent volumes to bind"
NO_STORAGE = "node(s) did not have enough free storage"
CSI_PHRASES = {"node(s) exceed max volume count", NO_STORAGE}
# The scheduler gives no verdict on a pod whose claim is missing. See test_devices.py.
DEVICE_PHRASES = {
    "cannot allocate all claims",
    "resourceclaim not available on the node",
    "request NAME: device class lost does not exist",
}
VOLUME_PHRASES = {
    "persistentvolumeclaim NAME not found",
    "pod has unbound immediate PersistentVolumeClaims",
    NO_VOLUMES,
    "node(s) didn't match PersistentVolume's node affinity",
    "node(s) had no available volume zone",
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
    "already in-use by another pod",
}


def counts_in(message):
    """The counts in `0/6 nodes are available: 1 this, 5 that. preemption: ...`."""
    listing = re.match(r"0/\d+ nodes are available: (.*?)\.(?: |$)", message)
    assert listing, message
    if not listing[1][0].isdigit():
        return Counter({listing[1]: len(NODES)})
    parts = (part.split(" ", 1) for part in listing[1].split(", "))
    return Counter({phrase: int(number) for number, phrase in parts})


def counts_from(by_node):
    """The scheduler counts what each node's first plugin says. Some say several things."""
    counts = Counter()
    for verdict in by_node.values():
        first = verdict.reasons[0]
        alike = {r.scheduler_says for r in verdict.reasons if r.plugin == first.plugin}
        if first.plugin == "VolumeBinding" and first.scheduler_says.startswith("node(s)"):
            # It stops at the first claim for which no volume can be made.
            unmade = [NO_VOLUMES, NO_STORAGE]
            said = [r.scheduler_says for r in verdict.reasons if r.scheduler_says in unmade]
            counts.update([*alike.difference(unmade), *said[:1]])
        else:
            counts.update(alike if first.plugin == "NodeResourcesFit" else [first.scheduler_says])
    return counts


def narrowed(manifest, node):
    """The pod, held to one node, so that the scheduler's counts give that node's own reason."""
    copy = deepcopy(manifest)
    spec = copy["spec"]
    required = spec["affinity"].setdefault("nodeAffinity", {}).setdefault(REQUIRED, {})
    for term in required.setdefault("nodeSelectorTerms", [{}]):
        term["matchFields"] = term.get("matchFields", []) + named(node)["matchFields"]
    for constraint in spec.get("topologySpreadConstraints", []):
        constraint["nodeAffinityPolicy"] = "Ignore"
    return copy


class Comparison:
    """One random cluster, which fills up with the pods that get a node."""

    def __init__(self, rig, cluster, seed, tally):
        self._rig, self._api, self._seed, self._tally = rig, cluster.connection.api, seed, tally
        self.snapshot = cluster.snapshot()
        self._placed = []

    def compare(self, manifest):
        expected = verdicts(manifest, self.snapshot)
        fitting = fitting_nodes(manifest, self.snapshot)
        has_claims = bool(manifest["spec"].get("volumes"))
        before, seen = self.snapshot, {}

        def meanwhile():
            if has_claims:
                provision(self._api)
            if claim_entries(manifest):
                seen["resourceclaims"] = self._api.items(RESOURCE_CLAIMS)

        live = self._rig.ask(manifest, meanwhile)
        case = "\n".join([self._seed, json.dumps(manifest), *reason_lines(expected)])
        if seen:
            self.snapshot = before.changed(**seen)
        if doubts(attempt_for(manifest, before)):
            # Nothing is promised then, except that a node which was ruled out is not chosen.
            assert node_of(live) in ("", *fitting), case
            self.snapshot = self.snapshot.changed(pods=[*before.pods, live])
            failed = condition(live, "PodScheduled").get("reason") == "SchedulerError"
            self._tally["in doubt, and the scheduler failed" if failed else "in doubt"] += 1
            return True
        with_it = self.snapshot.changed(pods=[*before.pods, live]) if seen else before
        assert fitting_nodes(live, with_it) == fitting, case
        assert bool(node_of(live)) == bool(fitting), f"{case}\n{live['status']}"
        if fitting:
            if has_claims:
                self._take_in_bindings(manifest, live, case)
            self.snapshot = replace(self.snapshot, pods=[*self.snapshot.pods, live])
            self._placed.append((live, fitting, case))
        else:
            counts = counts_in(condition(live, "PodScheduled")["message"])
            assert counts_from(expected) == counts, case
            assert counts_from(verdicts(live, self.snapshot)) == counts, case
            self._tally.update(
                re.sub('".*"|(?<=request )[a-z/]+', "NAME", phrase) for phrase in counts
            )
        self._tally["placed" if fitting else "Pending"] += 1
        return bool(fitting)

    def _take_in_bindings(self, manifest, live, case):
        """Each claim must have got the volume that the explainer would give it on that node."""
        node = self.snapshot.node(node_of(live))
        expected = with_volumes_bound(attempt_for(manifest, self.snapshot), node)
        claims, volumes = self._api.items(CLAIMS), self._api.items(VOLUMES)
        bound = {name_of(one): volume_name(one) for one in claims}
        for one in filter(is_bound, expected.persistentvolumeclaims):
            assert bound[name_of(one)] == volume_name(one), case
        self.snapshot = replace(
            self.snapshot, persistentvolumeclaims=claims, persistentvolumes=volumes
        )

    def check_scored_nodes(self, log):
        """The scheduler scores exactly the nodes that pass its filters."""
        for live, fitting, case in self._placed:
            scores = read_scores(live, log)
            assert scores is not None, case
            assert sorted(scores or [node_of(live)]) == sorted(fitting), case


def compare_cases(cluster, rig, count, make_dice, prepare=lambda dice: None):
    tally = Counter()
    for first in range(0, count, CASES_PER_CLUSTER):
        seed = f"{SEED}/{first}"
        dice = make_dice(seed)
        rig.shuffle(dice)
        prepare(dice)
        comparison = Comparison(rig, cluster, seed, tally)
        # Made at the start, so that the scheduler's random ties do not change the pods.
        for manifest in [dice.pod(NODES) for _ in range(min(CASES_PER_CLUSTER, count - first))]:
            fitting = fitting_nodes(manifest, comparison.snapshot)
            refusing = [node for node in NODES if node not in fitting]
            if refusing:
                comparison.compare(narrowed(manifest, dice.choice(refusing)))
            if comparison.compare(manifest):
                continue
            fix = smallest_fix(manifest, comparison.snapshot)
            if fix and not any(edit.node for edit in fix.edits):
                text = pod_recipe(manifest, manifest, fix).yaml
                assert comparison.compare(with_fix(manifest, text))
                tally["fixed"] += 1
        assert all(map(is_ready, cluster.snapshot().nodes)), "the rig lost a node"
        comparison.check_scored_nodes(read_log(cluster.connection.home, cluster.connection.api))
    print(json.dumps(dict(tally.most_common()), indent=1))
    return tally


@pytest.mark.any_worker
def test_the_explainer_agrees_with_the_scheduler(cluster):
    with rigged(cluster) as rig:
        tally = compare_cases(cluster, rig, CASES, Dice)
    if CASES >= 300:
        assert tally.keys() == PHRASES | {"placed", "Pending", "fixed"}


@pytest.mark.any_worker
def test_it_agrees_about_volumes_and_what_admission_adds(cluster):
    """Fewer cases, since the scheduler takes a second to see a volume bound."""
    cluster.apply(FIXTURES)
    api = cluster.connection.passive_api
    with rigged(cluster) as rig:
        tally = compare_cases(cluster, rig, CASES // 3, StorageDice, lambda d: restock(api, rig, d))
    if CASES >= 300:
        assert tally.keys() >= VOLUME_PHRASES | {"placed", "Pending"}


@pytest.mark.any_worker
def test_it_agrees_about_attach_limits_and_free_storage(cluster):
    cluster.apply(CSI_FIXTURES)
    api = cluster.connection.passive_api
    with rigged(cluster) as rig:
        tally = compare_cases(cluster, rig, CASES // 6, CsiDice, lambda d: restock_csi(api, rig, d))
    if CASES >= 300:
        assert tally.keys() >= CSI_PHRASES | {"placed", "Pending"}


@pytest.mark.any_worker
def test_it_agrees_about_devices(cluster):
    cluster.apply(CLASSES)
    api = cluster.connection.passive_api
    with rigged(cluster) as rig:
        tally = compare_cases(
            cluster, rig, CASES // 5, DeviceDice, lambda d: restock_devices(api, rig, d)
        )
    if CASES >= 300:
        assert tally.keys() >= DEVICE_PHRASES | {"placed", "Pending"}
        assert tally["in doubt"] < (tally["placed"] + tally["Pending"]) / 4
