from schedlab.rules.snapshot import Snapshot
from schedlab.ui.board.countdown import Countdowns
from schedlab.ui.board.feed import seconds_of
from schedlab.ui.picture import cards_of

EARLY, MIDDLE, LATE = (f"2020-01-01T00:0{minute}:00Z" for minute in (1, 2, 3))


def deadline(countdowns, *, arrived=EARLY, written=MIDDLE, added=None, tainted=True):
    taint = {"key": "repair", "effect": "NoExecute"}
    fields = [{"time": written, "fieldsV1": {"f:spec": {"f:taints": {}}}}]
    node = {
        "metadata": {"name": "node01", "managedFields": fields},
        "spec": {"taints": [taint | {"timeAdded": added}] if tainted else []},
    }
    pod = {
        "metadata": {"name": "moth", "uid": "moth", "creationTimestamp": arrived},
        "spec": {"nodeName": "node01", "tolerations": [taint | {"tolerationSeconds": 30}]},
    }
    snapshot = Snapshot(nodes=[node], pods=[pod])
    return countdowns.update(cards_of(snapshot), snapshot).get("moth")


def test_the_timer_starts_when_pod_and_taint_meet():
    assert deadline(Countdowns()) == seconds_of(MIDDLE) + 31
    assert deadline(Countdowns(), arrived=LATE) == seconds_of(LATE) + 31
    assert deadline(Countdowns(), added=MIDDLE, written=LATE) == seconds_of(MIDDLE) + 31


def test_only_lifting_the_taint_restarts_the_timer():
    countdowns = Countdowns()
    first = deadline(countdowns)
    assert deadline(countdowns, written=LATE) == first
    assert deadline(countdowns, tainted=False) is None
    assert deadline(countdowns, written=LATE) == first + 60
