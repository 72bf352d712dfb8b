"""The kind backend's life cycle. What it does with pods is in tests/contract."""

import json
import os
import signal
import subprocess

import pytest

from schedlab.backends.kind import engine
from schedlab.errors import ClusterError
from schedlab.polling import poll
from tests.commands import BIN, schedlab
from tests.machine import leftovers, processes


def cluster_name(home):
    return json.loads(home.ledger_file.read_text())["kind"]["name"]


def containers(name):
    return engine.containers(engine.working_engine(), name, stopped_too=True)


def volumes(name):
    """Podman's alone carry a label. Docker's go with their containers."""
    listing = engine.run(engine.working_engine(), "volume", "ls", "--format", "{{.Labels}}")
    return [labels for labels in listing.splitlines() if name in labels]


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def test_without_an_engine_it_says_so_before_anything_else(own_home, tmp_path):
    script(tmp_path / "docker", 'echo "daemon is asleep" >&2; exit 1')
    done = schedlab(
        "up", "--backend", "kind", check=False, env=os.environ | {"PATH": str(tmp_path)}
    )
    assert "needs a working Docker or Podman" in done.stderr
    assert "daemon is asleep" in done.stderr
    assert leftovers(own_home) == []


def test_podmans_docker_shim_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("KIND_EXPERIMENTAL_PROVIDER", raising=False)
    for name in ("docker", "podman"):
        script(tmp_path / name, '[ "$1" != -v ] || echo "podman version 4.3.1"')
    assert engine.working_engine() == "podman"
    monkeypatch.setenv("KIND_EXPERIMENTAL_PROVIDER", "docker")
    with pytest.raises(ClusterError, match="not Docker itself"):
        engine.working_engine()


def test_a_failed_create_keeps_its_output(own_home, tmp_path):
    """`kind get clusters` fails too, as on Podman 6, and must not be the cause."""
    script(tmp_path / "docker", '[ "$1" != -v ] || echo "Docker version 28"')
    script(tmp_path / "kubectl", "exit 0")
    script(tmp_path / "kind", '[ "$1" = get ] || echo "ERROR: no room" >&2; exit 1')
    variables = os.environ | {"PATH": str(tmp_path), "SCHEDLAB_BIN": str(tmp_path)}
    done = schedlab("up", "--backend", "kind", check=False, env=variables, cwd=tmp_path)
    assert "kind failed. ERROR: no room" in done.stderr
    assert "kind create cluster" in (own_home.root / "schedlab-kind-failure.log").read_text()
    assert not list(tmp_path.rglob(".pytest-kind"))
    schedlab("down")
    assert leftovers(own_home) == []


@pytest.mark.kind
@pytest.mark.long
def test_a_half_built_cluster_is_deleted(own_home):
    with subprocess.Popen([BIN / "schedlab", "up", "--backend", "kind"]) as start:
        assert poll(own_home.log("kind").exists, 120)
        name = cluster_name(own_home)
        assert poll(lambda: len(containers(name)) == 4, 600, slowest=0.5)
        start.send_signal(signal.SIGINT)
    assert (containers(name), volumes(name), leftovers(own_home)) == ([], [], [])


@pytest.mark.kind
@pytest.mark.long
def test_lost_containers_and_supervisors_are_replaced_and_other_clusters_spared(
    cluster, shared_home, own_home, tmp_path
):
    assert "Joining worker nodes" in schedlab("up", "--backend", "kind", cwd=tmp_path).stderr
    first = cluster_name(own_home)
    engine.run(engine.working_engine(), "kill", f"{first}-worker2")
    assert poll(own_home.has_crashed, 180)
    assert "container of node02" in schedlab("kubectl", "get", "nodes").stderr

    second = cluster_name(own_home)
    processes(own_home)["supervisor"].kill()
    assert poll(own_home.has_crashed, 60)
    schedlab("down")
    assert (containers(first), containers(second), leftovers(own_home)) == ([], [], [])
    assert (volumes(first), volumes(second)) == ([], [])
    assert not list(tmp_path.rglob(".pytest-kind"))
    assert len(containers(cluster_name(shared_home))) == 4
