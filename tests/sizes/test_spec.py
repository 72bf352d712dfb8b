"""What needs no cluster: names, limits, and the notebook of a lab that has its own size."""

import pytest

import schedlab
from schedlab import InputError
from schedlab.backends.kind import config, engine
from schedlab.backends.spec import ClusterSpec
from schedlab_grader import Lab
from tests.commands import schedlab as command


def test_the_public_constants_describe_the_default_cluster():
    assert ClusterSpec().node_names == schedlab.NODES
    assert Lab().workers == schedlab.WORKERS


def test_workers_are_numbered_from_one():
    names = Lab(workers=200).workers
    assert (names[0], names[98], names[99], names[-1]) == ("node01", "node99", "node100", "node200")


@pytest.mark.parametrize("workers", [0, -1, 201, 10**9, 2.0, "6", True, None])
def test_a_lab_of_no_possible_size_is_refused(workers):
    with pytest.raises(InputError, match="from 1 to 200 workers"):
        Lab(workers=workers)


@pytest.mark.parametrize("workers", [0, 201])
def test_up_refuses_a_size_past_the_limit_and_starts_nothing(own_home, workers):
    done = command("up", "--workers", workers, check=False)
    assert done.returncode == 2
    assert f"from 1 to 200 workers, not {workers}" in done.stderr
    assert not own_home.run.exists()


@pytest.mark.parametrize(
    ("workers", "last"), [(1, "x-worker"), (2, "x-worker2"), (12, "x-worker12")]
)
def test_each_node_has_its_container_on_kind(workers, last):
    spec = ClusterSpec("kind", workers)
    assert engine.container_names("x", spec)[spec.node_names[-1]] == last
    assert len(config.cluster_config(spec)["nodes"]) == workers + 1


def test_kind_is_limited_by_the_engines_memory(monkeypatch):
    monkeypatch.setattr(engine, "run", lambda *command: f"{4 * 2**30}\n")
    engine.require_room("docker", ClusterSpec("kind", 8))
    with pytest.raises(InputError, match=r"9 workers need about 4300 MiB.* at most 8"):
        engine.require_room("docker", ClusterSpec("kind", 9))
