"""One real cluster for a test run, on the backend that SCHEDLAB_BACKEND names."""

import os
import signal
from collections import defaultdict

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants

from schedlab.backends import lifecycle
from schedlab.backends.embedded.flags import FRUGAL
from schedlab.backends.home import Home
from schedlab.backends.programs import tools
from schedlab.backends.spec import ClusterSpec
from schedlab.kube.cluster import Cluster

pytest_plugins = ["tests.cluster_marker"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
# Hypothesis also draws literals from whichever of our modules a worker happens to have imported,
# which would make a seeded test differ from run to run. It has no setting for that.
providers._get_local_constants = Constants  # noqa: SLF001


def _turn(items):
    """Those with clusters of their own are the longest, and need no shared one idling beside them.

    The quick ones come last, so that the workers end together.
    """
    if any("shared_home" in item.fixturenames for item in items):
        return 1
    return 0 if any(item.get_closest_marker("cluster") for item in items) else 2


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests stay on one worker and share its fixtures, unless marked `any_worker`."""
    groups = defaultdict(list)
    for item in items:
        group = item.nodeid
        if not item.get_closest_marker("any_worker"):
            group = group.partition("::")[0]
            item.add_marker(pytest.mark.xdist_group(group))
        groups[group].append(item)
    items[:] = [item for group in sorted(groups.values(), key=_turn) for item in group]


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_users_cluster(tmp_path_factory):
    # Fixed now, so that a test which moves HOME still finds the programs.
    os.environ["SCHEDLAB_CACHE"] = str(tools.cache_folder())
    os.environ["SCHEDLAB_HOME"] = str(tmp_path_factory.mktemp("home"))
    # No cluster outlives the test run, however that ends.
    os.environ["SCHEDLAB_OWNER"] = str(os.getpid())
    os.environ.pop("KUBECONFIG", None)
    # Several clusters share the cores.
    os.environ.update(FRUGAL)
    # A run in the background ignores Ctrl-C, and the commands under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared_home(_away_from_the_users_cluster):
    home = Home.default()
    yield home
    lifecycle.down(home)


@pytest.fixture
def cluster(shared_home):
    """The shared cluster, as new. It is the default home's, so commands reach it too."""
    is_new = lifecycle.up(shared_home, ClusterSpec())
    cluster = Cluster(shared_home)
    if not is_new:
        cluster.reset()
    return cluster


@pytest.fixture
def own_home(tmp_path, monkeypatch):
    """An empty default home, for a test that starts, stops or breaks a cluster."""
    home = Home(tmp_path / "home")
    monkeypatch.setenv("SCHEDLAB_HOME", str(home.root))
    yield home
    lifecycle.down(home)
