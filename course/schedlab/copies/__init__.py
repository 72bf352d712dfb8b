"""Turns a dump, or a running cluster, into the list of objects that a copy of it starts from."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from schedlab.backends.spec import Blueprint
from schedlab.copies.owners import OWNER, with_owners
from schedlab.copies.referents import bind_by_name, with_referents
from schedlab.copies.states import copied
from schedlab.copies.workloads import steady
from schedlab.explain.dumps import (
    contents,
    fetch_command,
    has_one_namespace,
    lacking_fields,
    reading,
)
from schedlab.explain.phrases import title_of
from schedlab.explain.stories.evidence import is_stand_in
from schedlab.manifests.dumps import Dump
from schedlab.rules.layout import KUBERNETES_VERSION
from schedlab.rules.objects import Obj, annotations_of, controller_of, dig, node_of
from schedlab.rules.snapshot import USUAL_FIELDS, Snapshot
from schedlab.wording import counted, listed, some

# Devices and free storage are left out: only their drivers could publish them for a new node.
COPIED_FIELDS = [*USUAL_FIELDS, "csinodes"]
FETCH_ALL = fetch_command(COPIED_FIELDS, "cluster.json")
_MOST_NAMED = 4


class Copy(NamedTuple):
    blueprint: Blueprint
    # How the copy differs from the cluster.
    notes: list[str]


def copy_of_dump(dump: object) -> Copy:
    cluster, skipped = read_cluster(dump)
    blueprint, notes = copy_of(cluster)
    return Copy(blueprint, notes + skipped)


def read_cluster(dump: object) -> tuple[Snapshot, list[str]]:
    """Return the dump's cluster, and notes on what was skipped."""
    with reading():
        return contents(source := Dump(dump))[0], source.notes


def copy_of(cluster: Snapshot, stays_a_job: Callable[[Obj], bool] = lambda pod: True) -> Copy:
    """Copy the cluster. A ReplicaSet takes over each pod of a Job, unless it `stays_a_job`."""
    with reading():
        pods = [pod for pod in cluster.pods if not node_of(pod) or cluster.node(node_of(pod))]
        dump = with_referents(with_owners(cluster.changed(pods=pods), stays_a_job))
        lists: dict[str, Any] = {
            field: [copied(obj, dump) for obj in getattr(dump, field)] for field in COPIED_FIELDS
        }
        copy = Snapshot(**lists)
        bind_by_name(copy)
        for budget in copy.poddisruptionbudgets:
            budget["metadata"]["generation"] = 1
        about = steady(copy, dump)
        notes = [*_gaps(cluster, dump), *(text.format(_named(of)) for text, of in about.items())]
        blueprint = Blueprint.of(copy.objects, is_copy=True)
        own = {name: profile for name, profile in cluster.profiles.items() if profile}
        return Copy(replace(blueprint, profiles=own), notes)


def _named(titles: list[str]) -> str:
    return some(dict.fromkeys(titles), _MOST_NAMED)


def _gaps(cluster: Snapshot, dump: Snapshot) -> Iterator[str]:
    """Say what `dump`, which is the cluster with its stand-ins, had to guess or to leave out."""
    guessed = [obj for obj in dump.objects if is_stand_in(obj) and not controller_of(obj)]
    guessed = [o for o in guessed if OWNER not in annotations_of(o) and o["kind"] != "Namespace"]
    # A cluster may well have no quota, say, so an absent kind is only a gap when others are.
    is_whole = cluster.namespaces and cluster.pods and not guessed
    if cluster.is_partial and not (is_whole and cluster.poddisruptionbudgets):
        lacking = listed(["poddisruptionbudgets"] if is_whole else lacking_fields(cluster), "or")
        gap = f"has no {lacking}, though the cluster may" if lacking else "is not whole"
        yield f"The dump {gap}. This fetches all that a copy uses:\n  {FETCH_ALL}"
    if guessed:
        yield f"Stand-ins were worked out from the pods for {_named(list(map(title_of, guessed)))}."
    if cluster.is_partial and has_one_namespace(cluster):
        yield "The dump has the pods of only one namespace, so the copy may have too much room."
    owners = [annotations_of(one).get(OWNER, "") for one in dump.replicasets]
    if operators := [one for one in owners if one and not one.startswith(("job/", "deployment/"))]:
        yield (
            f"The controller of {_named(operators)} is not in the copy. A ReplicaSet stands in, "
            "and replaces a lost pod at once. An operator may do otherwise."
        )
    if lost := len(cluster.pods) - len(dump.pods):
        yield f"The copy leaves out {counted(lost, 'pod')} on nodes that the dump lacks."
    if claiming := [pod for pod in dump.pods if dig(pod, "spec", "resourceClaims")]:
        yield f"The resource claims of {counted(len(claiming), 'pod')} are left out of the copy."
    if any(dig(driver, "spec", "storageCapacity") for driver in dump.csidrivers):
        yield "The copy leaves out how much storage is free, so a new volume always has room."
    versions = {
        dig(node, "status", "nodeInfo", "kubeletVersion", default="") for node in dump.nodes
    }
    ours = KUBERNETES_VERSION.rpartition(".")[0]
    if others := sorted(filter(None, {".".join(v[1:].split(".")[:2]) for v in versions} - {ours})):
        yield f"The nodes ran Kubernetes {listed(others)}. The copy runs {ours}, and its defaults."
