"""A running cluster meets trouble."""

import json
import os
import socket
import ssl
import subprocess
import sys
import time
from http.client import HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

import schedlab as library
from schedlab import WORKERS
from schedlab.backends.home import Home
from schedlab.backends.ledger import has_ended
from schedlab.polling import poll
from schedlab.rules.layout import SILENCE_SECONDS
from schedlab.rules.objects import is_ready, uid_of
from tests.commands import schedlab
from tests.explain.builders import volume
from tests.machine import leftovers, processes

# Past the 9 s after which Kubernetes gives a node up. Set it to minutes for a longer trial.
PAUSE_SECONDS = int(os.environ.get("SCHEDLAB_TEST_PAUSE", "12"))


def kill(home, name):
    processes(home)[name].kill()
    assert poll(home.has_crashed, 60)


@pytest.mark.parametrize(
    "victim", ["etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "supervisor"]
)
def test_the_next_command_names_the_killed_process_and_recovers(own_home, victim):
    schedlab("up")
    assert poll(own_home.baseline_file.exists, 60)  # The controllers start after `up`.
    old = processes(own_home).values()
    kill(own_home, victim)

    status = schedlab("status", "--json")
    assert json.loads(status.stdout)["running"] is False
    assert f"{victim} was killed" in status.stderr
    done = schedlab("kubectl", "run", "after", "--image=nginx")
    assert f"{victim} was killed" in done.stderr
    schedlab("kubectl", "wait", "--for=condition=Ready", "pod/after")
    assert all(map(has_ended, old))

    schedlab("down")
    assert leftovers(own_home) == []


def test_down_clears_up_after_a_killed_supervisor(own_home):
    schedlab("up")
    kill(own_home, "supervisor")
    schedlab("down")
    assert leftovers(own_home) == []


def test_a_cluster_object_and_its_clients_outlive_a_crash(own_home, capsys):
    cluster = library.connect()
    core = cluster.core
    kill(own_home, "kube-apiserver")
    assert len(core.list_node().items) == 4
    assert "kube-apiserver was killed" in capsys.readouterr().err
    cluster.run("after")
    cluster.wait("after")


def test_a_stale_process_id_harms_nobody(own_home):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        own_home.run.mkdir(parents=True)
        reused = dict.fromkeys(["supervisor", "etcd"], bystander.pid)
        stale = {"id": "before-the-reboot", "backend": "embedded", "processes": reused}
        own_home.ledger_file.write_text(json.dumps(stale))
        own_home.state_file.write_text('{"server": "cut sho')
        assert "machine restarted" in schedlab("up").stderr
        schedlab("down")
        assert bystander.poll() is None
    assert leftovers(own_home) == []


def test_no_node_goes_down_however_long_its_agent_is_held_up(own_home):
    cluster = library.connect()
    cluster.run("sleeper", replicas=3)
    cluster.wait("deployment/sleeper")
    before = set(map(uid_of, cluster.snapshot().pods))
    frozen = processes(own_home)
    for process in frozen.values():
        process.suspend()
    time.sleep(PAUSE_SECONDS)  # The pause is the fault under test.
    # The worst order: Kubernetes is at work long before the nodes' agent has woken.
    agent = frozen.pop("supervisor")
    for process in frozen.values():
        process.resume()
    assert not poll(lambda: not all(map(is_ready, cluster.snapshot().nodes)), SILENCE_SECONDS + 2)
    agent.resume()

    cluster.wait("deployment/sleeper")
    assert set(map(uid_of, cluster.snapshot().pods)) == before
    assert [node["taints"] for node in cluster.nodes() if node["name"] in WORKERS] == [""] * 3


def test_a_cluster_ends_with_its_owner(own_home, monkeypatch):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as owner:
        monkeypatch.setenv("SCHEDLAB_OWNER", str(owner.pid))
        schedlab("up")
    assert poll(lambda: leftovers(own_home) == [], 60)


@pytest.mark.cluster
def test_a_private_cluster_goes_when_its_maker_is_killed():
    code = (
        "from schedlab.backends.lifecycle import Home, private_folder, up\n"
        "with private_folder() as folder:\n"
        "    up(Home(folder), temporary=True); print(folder, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as maker:
        home = Home(Path(maker.stdout.readline().strip()))
        running = processes(home).values()
        maker.kill()
    assert poll(lambda: not home.root.exists() and all(map(has_ended, running)), 60)


def test_other_users_have_no_way_in(cluster, shared_home):
    state = shared_home.state()
    assert shared_home.run.stat().st_mode & 0o077 == 0
    listening = set()
    for process in processes(shared_home).values():
        assert state["token"] not in " ".join(process.cmdline())
        sockets = process.net_connections("inet")
        listening |= {found.laddr for found in sockets if found.status == psutil.CONN_LISTEN}
    # The API server, and the node agent's endpoint, which only ever says that it runs nothing.
    assert [address.ip for address in listening] == ["127.0.0.1"] * 2

    trust = ssl.create_default_context(cafile=shared_home.run / "ca.crt")
    for headers in ({}, {"Authorization": "Bearer guess"}):
        connection = HTTPSConnection("127.0.0.1", urlsplit(state["server"]).port, context=trust)
        connection.request("GET", "/api/v1/nodes", headers=headers)
        assert connection.getresponse().status == 401
        connection.close()


def test_decoy_kubeconfigs_and_proxies_are_never_used(own_home, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as trap:
        trap.setblocking(False)
        # Opening a pipe that nobody writes to would hang, so to finish is to have left it unread.
        decoys = [tmp_path / ".kube" / "config", tmp_path / ".kube" / "kuberc", tmp_path / "other"]
        decoys[0].parent.mkdir()
        for decoy in decoys:
            os.mkfifo(decoy)
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("KUBECONFIG", str(decoys[2]))
        for name in ("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{trap.getsockname()[1]}")
        monkeypatch.setenv("ETCD_DATA_DIR", str(tmp_path / ".kube"))
        code = (
            "import IPython; shell = IPython.InteractiveShell.instance()\n"
            "import schedlab; from kubernetes import client, config\n"
            "cluster = schedlab.connect(); cluster.run('p'); cluster.wait('p')\n"
            "print(len(client.VersionApi().get_code().git_version) > 0)\n"
            "print(config.new_client_from_config().configuration.host)\n"
            "shell.system('kubectl get pods -o name')"
        )
        done = subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, timeout=300
        )
        assert done.stdout.split() == ["True", own_home.state()["server"], "pod/p"], done.stderr
        schedlab("kubectl", "get", "nodes", timeout=300)
        schedlab("reset", timeout=300)
        with pytest.raises(BlockingIOError):
            trap.accept()
    assert all(decoy.is_fifo() for decoy in decoys)
    assert sorted(decoys[0].parent.iterdir()) == decoys[:2]


def test_a_released_volume_has_no_folder_of_this_machine_deleted(cluster, tmp_path):
    folder = tmp_path / "tmp/precious"  # The controller deletes only below a folder called tmp.
    folder.mkdir(parents=True)
    gone = {"name": "gone", "namespace": "default", "uid": "gone"}
    released = volume("old", persistentVolumeReclaimPolicy="Delete", claimRef=gone)
    released["spec"]["hostPath"] = {"path": str(folder)}
    cluster.apply(released)
    log = cluster.connection.home.log("kube-apiserver")
    assert poll(lambda: not folder.exists() or "webhook authorizer" in log.read_text(), 60)
    assert folder.exists()
    cluster.wait()
