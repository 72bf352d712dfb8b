"""Dump a random cluster and rehearse on the dump. kubectl must then meet the same on the original.

SCHEDLAB_REHEARSAL_CASES sets the number of clusters, and SCHEDLAB_PROPERTY_SEED picks other ones.
"""

import os

import pytest

from schedlab import rehearse
from schedlab.backends import lifecycle
from schedlab.backends.spec import ClusterSpec
from schedlab.kube.cluster import Cluster
from tests.rehearse.for_real import Original
from tests.rehearse.random_clusters import Case

pytestmark = pytest.mark.any_worker

CASES = int(os.environ.get("SCHEDLAB_REHEARSAL_CASES", "6"))
SEED = os.environ.get("SCHEDLAB_PROPERTY_SEED", "1")
# The cases take these in turn. Each must meet its planted causes, among others that chance adds,
# and one with none must go through. The first six have every main cause between them.
PLANS = [
    ("drain", ["no-controller", "local-data", "budget-allows-nothing", "no-room"]),
    ("drain", ["two-budgets", "unready-under-budget", "pinned-by-volume", "unmet-rule"]),
    ("drain", []),
    ("upgrade", ["pinned-by-volume"]),
    ("outage", ["never-evicted", "no-room"]),
    ("scale", ["refused"]),
    ("drain", ["no-room"]),
    ("drain", []),
    ("scale", ["no-room"]),
    ("drain", ["unmet-rule", "refused"]),
    ("upgrade", []),
    ("drain", ["pinned-by-volume"]),
    ("drain", []),
    ("outage", ["no-controller", "pinned-by-volume", "unmet-rule"]),
    ("drain", ["budget-allows-nothing"]),
    ("scale", []),
    ("drain", ["unready-under-budget"]),
    ("upgrade", ["budget-allows-nothing", "local-data", "unmet-rule"]),
    ("drain", []),
    ("drain", ["two-budgets", "no-room"]),
    ("outage", []),
    ("drain", ["local-data"]),
    ("scale", ["unmet-rule"]),
    ("drain", []),
    ("drain", ["no-controller"]),
]
# kind cannot add a node, and its own pods would take five minutes to leave a lost one.
PLANS_ON_KIND = [plan for plan in PLANS if plan[0] in ("drain", "scale")]


def rehearsal(case, dump):
    nodes = [] if case.selector else case.leaving
    match case.verb:
        case "drain":
            return rehearse.drain(*nodes, selector=case.selector, dump=dump)
        case "outage":
            return rehearse.outage(*nodes, selector=case.selector, dump=dump)
        case "upgrade":
            return rehearse.upgrade(selector=case.selector, surge=case.surge, dump=dump)
    app, replicas = case.scaled, None if case.is_open_ended else case.replicas
    return rehearse.scale(app.target, replicas=replicas, namespace=app.namespace, dump=dump)


def compare(cluster, case, dump):
    print(case)
    original = Original(cluster, case)
    original.build()
    dump.write_text(original.dump(dump.suffix[1:]))
    rehearsed = rehearsal(case, dump)
    getattr(original, case.verb)()

    met = {cause for _, _, cause in original.blockers}
    is_as_planned = met >= case.planted if case.planted else not met
    assert is_as_planned, f"{case.planted} were planted, and kubectl met {original.blockers}"
    foreseen = {(one.namespace, one.target, one.cause) for one in rehearsed.blockers}
    blockers = set() if case.is_open_ended else original.blockers
    assert foreseen == blockers, f"{dump}\n{rehearsed}"
    assert rehearsed.ok == (not blockers)
    if case.verb == "scale":
        assert rehearsed.room == original.room


def dump_file(folder, number):
    return folder / f"dump.{'yaml' if number % 2 else 'json'}"


@pytest.mark.parametrize("number", range(CASES))
def test_a_rehearsal_foresees_what_kubectl_meets(number, own_home, tmp_path):
    case = Case(f"{SEED}/{number}", *PLANS[number % len(PLANS)])
    spares = len(case.leaving) if case.verb == "upgrade" else 0
    lifecycle.up(own_home, ClusterSpec("embedded", workers=len(case.nodes) + spares))
    compare(Cluster(own_home), case, dump_file(tmp_path, number))


@pytest.mark.kind
@pytest.mark.parametrize(
    "number", [0, 1, *(pytest.param(number, marks=pytest.mark.long) for number in range(2, 12))]
)
def test_a_rehearsal_foresees_what_kubectl_meets_on_kind(number, cluster, tmp_path):
    assert cluster.backend == "kind"
    case = Case(f"{SEED}/kind/{number}", *PLANS_ON_KIND[number], on_kind=True)
    compare(cluster, case, dump_file(tmp_path, number))
