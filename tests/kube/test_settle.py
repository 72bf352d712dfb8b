"""States that last only an instant on a quiet machine, so they are built by hand."""

import pytest

from schedlab.backends.spec import ClusterSpec
from schedlab.kube.settle import _steps_of_nodes_and_pods
from schedlab.rules.snapshot import Snapshot

READY = {"conditions": [{"type": "Ready", "status": "True"}]}
NODE = {"metadata": {"name": "node01"}, "spec": {}, "status": READY}


@pytest.mark.parametrize("node", ["node01", "nowhere", None])
@pytest.mark.parametrize(("finalizers", "is_settled"), [([], False), (["example.com/hold"], True)])
def test_a_pod_with_no_grace_left_stays_only_for_a_finalizer(node, finalizers, is_settled):
    deletion = {"deletionTimestamp": "2030-01-01T00:00:00Z", "deletionGracePeriodSeconds": 0}
    metadata = {"name": "cricket", "uid": "1", "finalizers": finalizers} | deletion
    pod = {"metadata": metadata, "spec": {"nodeName": node}, "status": {"phase": "Running"} | READY}
    steps = list(
        _steps_of_nodes_and_pods(
            Snapshot(nodes=[NODE], pods=[pod]), ClusterSpec().has_kubelet, set()
        )
    )
    assert (not steps) == is_settled
