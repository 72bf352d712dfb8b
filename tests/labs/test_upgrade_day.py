"""What lab 15 says of static pods and rehearsals, which its proof does not run."""

import pytest

from schedlab import rehearse
from schedlab.backends import lifecycle
from schedlab.kube.cluster import Cluster
from schedlab.polling import poll
from schedlab.rules.objects import is_mirror, is_ready, uid_of
from schedlab.ui.notebook import GRADING
from schedlab_grader.notebooks.source import find_lab

pytestmark = pytest.mark.any_worker
SOURCE = find_lab("15-upgrade-day")


def test_a_deleted_mirror_pod_comes_back_unless_it_is_forced(cluster):
    def mirror():
        return cluster.snapshot().pod("gateway-node01") or {}

    SOURCE.module("exercises").add_static_pod(cluster, "gateway", "node01")
    cluster.wait("gateway-node01")
    first = uid_of(mirror())
    cluster.delete("gateway-node01")
    assert poll(lambda: is_ready(mirror()), 30)
    assert is_mirror(mirror())
    assert uid_of(mirror()) != first

    cluster.delete("gateway-node01", force=True)
    cluster.run("later")  # The agent takes pods in turn, so it has dealt with the deletion by then.
    cluster.wait("later")
    assert not mirror()


def test_a_rehearsal_is_skipped_while_a_notebook_is_marked(own_home, monkeypatch):
    monkeypatch.setenv(GRADING, "1")
    result = rehearse.upgrade()
    assert (result.ok, result.blockers, result.down) == (True, [], [])
    assert "skipped" in result.headline
    assert not own_home.root.exists()


@pytest.mark.cluster
def test_the_rehearsal_names_all_that_the_last_task_must_repair(own_home):
    lifecycle.up(own_home, SOURCE.spec)
    cluster = Cluster(own_home)
    SOURCE.exercises["upgrade-day"].scene(cluster)
    cluster.wait()
    result = rehearse.upgrade(selector="upgrade=due")
    assert [(one.target, one.cause) for one in result.blockers] == [
        ("deployment/cart", "two-budgets"),
        ("deployment/mailer", "unready-under-budget"),
        ("deployment/payments", "budget-allows-nothing"),
        ("pod/debug", "no-controller"),
    ]
    assert "deployment/login" in [app.target for app in result.down]
