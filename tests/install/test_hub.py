"""The documented JupyterHub set-up, with a real hub and two users at once."""

import json
import os
import secrets
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psutil
import pytest
import urllib3
import websocket

from schedlab.backends.ledger import has_ended
from schedlab.polling import poll
from tests.commands import DOCS, shell_blocks

pytestmark = pytest.mark.hub
TOKEN = secrets.token_hex(16)

# Only the ports and a token for this test are added to the example.
TEST_CONFIG = """
load_subconfig({example!r})
c.JupyterHub.bind_url = "http://127.0.0.1:{ports[0]}"
c.JupyterHub.hub_port = {ports[1]}
c.ConfigurableHTTPProxy.api_url = "http://127.0.0.1:{ports[2]}"
c.JupyterHub.services = [{{"name": "test", "api_token": {token!r}}}]
scopes = ["admin:users", "admin:servers", "access:servers"]
c.JupyterHub.load_roles = [{{"name": "test", "scopes": scopes, "services": ["test"]}}]
"""
WORK = """
import schedlab
from schedlab_grader import open_lab
lab = open_lab("01-taints"); cluster = schedlab.connect(); board = schedlab.board(cluster)
lab.setup("bee-tolerates")
cluster.core.list_node()
cluster.run("bee", tolerations=["spray=mortein:NoSchedule"], labels={{"owner": "{user}"}})
print("score", lab.check("bee-tolerates"), cluster.kubeconfig)
!nbgrader fetch_assignment 01-taints --quiet && nbgrader submit 01-taints --quiet
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def users(account):
    # First, since it gives the whole folder to the instructor.
    account.install("wheel")
    names = [f"schedlab-{secrets.token_hex(3)}" for _ in range(2)]
    for name in names:
        subprocess.run(["useradd", "-m", "-d", account.home / name, name], check=True)
    yield names
    for name in names:
        subprocess.run(["userdel", name], check=True)


@pytest.fixture
def hub(account, users):
    account.sh("pip install -q --no-compile -c constraints.txt jupyterhub")
    npm = ["npm", "install", "--prefix", account.home / "npm", "configurable-http-proxy"]
    subprocess.run(npm, check=True, capture_output=True)
    shared = account.home / "shared"
    account.sh(
        shell_blocks(DOCS / "instructors/jupyterhub.md")[0].replace("/srv/schedlab", str(shared))
    )
    ports = [free_port() for _ in range(3)]
    example = str(DOCS / "instructors/jupyterhub" / "jupyterhub_config.py")
    (account.home / "hub.py").write_text(
        TEST_CONFIG.format(example=example, ports=ports, token=TOKEN)
    )
    path = f"{account.home}/npm/node_modules/.bin:{os.environ['PATH']}"
    with subprocess.Popen(
        [account.home / "env/bin/jupyterhub", "-f", "hub.py", "--log-level=WARN"],
        cwd=account.home,
        env=os.environ | {"PATH": path, "COURSE_SHARED": str(shared)},
    ) as process:
        try:
            assert poll(lambda: request(ports[0], "GET", "hub/api/users") is not None, 180)
            yield ports[0]
        finally:
            process.terminate()


def request(port, method, path):
    with suppress(urllib3.exceptions.HTTPError):
        headers = {"Authorization": f"token {TOKEN}"}
        reply = urllib3.request(
            method, f"http://127.0.0.1:{port}/{path}", headers=headers, timeout=180
        )
        return json.loads(reply.data or "{}") if reply.status < 300 else None
    return None


def execute(port, user, kernel, code):
    address = f"ws://127.0.0.1:{port}/user/{user}/api/kernels/{kernel}/channels"
    login = [f"Authorization: token {TOKEN}"]
    header = {"msg_id": secrets.token_hex(8), "msg_type": "execute_request", "version": "5.3"}
    message = {"header": header, "parent_header": {}, "metadata": {}, "channel": "shell"}
    with closing(websocket.create_connection(address, 300, header=login)) as channel:
        channel.send(json.dumps(message | {"content": {"code": code, "silent": False}}))
        shown = ""
        for reply in map(json.loads, iter(channel.recv, "")):
            if reply["parent_header"].get("msg_id") == header["msg_id"]:
                shown += reply["content"].get("text", "") + reply["content"].get("evalue", "")
                if reply["content"].get("execution_state") == "idle":
                    break
    return shown


def processes_of(user):
    return [
        p
        for p in psutil.process_iter(["username"])
        if p.info["username"] == user and not has_ended(p)
    ]


def test_two_students_have_a_cluster_each_that_ends_with_their_server(hub, users, account):
    def work(user):
        request(hub, "POST", f"hub/api/users/{user}")
        request(hub, "POST", f"hub/api/users/{user}/server")
        assert poll(lambda: request(hub, "GET", f"hub/api/users/{user}")["server"], 180)
        kernel = request(hub, "POST", f"user/{user}/api/kernels")["id"]
        return kernel, execute(hub, user, kernel, WORK.format(user=user))

    with ThreadPoolExecutor() as pool:
        kernels, outputs = zip(*pool.map(work, users), strict=True)
    for user, kernel, output in zip(users, kernels, outputs, strict=True):
        assert output.startswith("score 2 "), output
        owners = execute(hub, user, kernel, "print(cluster.pods('owner')[0]['labels'])")
        assert owners == f"owner={user}\n"
        assert not (account.home / user / ".cache" / "schedlab").exists()
        memory = [process.memory_full_info() for process in processes_of(user)]
        print({part: sum(getattr(m, part) for m in memory) >> 20 for part in ("rss", "pss", "uss")})
    peek = f"open({outputs[1].split()[2]!r})"
    assert "Permission denied" in execute(hub, users[0], kernels[0], peek)
    account.sh("cd shared/course; nbgrader collect 01-taints")
    assert sorted(p.name for p in account.home.glob("shared/course/submitted/*")) == sorted(users)

    request(hub, "DELETE", f"hub/api/users/{users[0]}/server")
    assert poll(lambda: not processes_of(users[0]), 120)
    assert "bee" in execute(hub, users[1], kernels[1], "print(cluster.pods())")
    request(hub, "DELETE", f"hub/api/users/{users[1]}/server")
    assert poll(lambda: not processes_of(users[1]), 120)
