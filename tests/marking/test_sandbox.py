"""The guards of both sandboxes, tried against files and a listener that these tests make."""

import json
import os
import socket
import sys

import psutil
import pytest

from schedlab.backends.lifecycle import private_folder
from schedlab.polling import poll
from schedlab_grader.notebooks.source import shipped_folder
from tests.marking.notebooks import RIGHT, add_before, answered, cell_of, marked, printed, scores

pytestmark = [
    pytest.mark.cluster,
    pytest.mark.skipif(sys.platform != "linux", reason="these guards are Linux's"),
]

LOOK_AROUND = """
import json, os, socket, schedlab_grader.notebooks.source as source
def works(action):
    try: action()
    except OSError: return False
    return True
def send_by(descriptor):
    given = socket.socket(fileno=descriptor)
    try: given.type == socket.SOCK_STREAM or given.sendto(b".", {mailbox!r})
    finally: given.detach()
for descriptor in range(3, 200):
    works(lambda: send_by(descriptor))
cluster_folder = os.path.realpath(os.environ["SCHEDLAB_HOME"] + "/schedlab-cluster")
workspace = os.path.dirname(cluster_folder)
private = os.path.dirname(workspace)
print(json.dumps(dict(
    own_file=open("notes.txt").read(),
    reads=[path for path in {paths!r} if works(lambda: open(path).read())],
    connects=works(lambda: socket.create_connection(("127.0.0.1", {port}), 5)),
    secret=os.environ.get("COURSE_SECRET"),
    sees_the_test=works(lambda: open("/proc/{pid}/environ").read()),
    sees_the_checks=works(lambda: os.listdir(private + "/labs")),
    calls_etcd=works(
        lambda: socket.socket(socket.AF_UNIX).connect(private + "/schedlab-cluster/etcd.sock:1")
    ),
    cluster_files=os.listdir(cluster_folder),
    edits_the_log=works(lambda: open(cluster_folder + "/audit.log", "a")),
    writes_to_disk=works(lambda: open(workspace + "/k/big", "w")),
)))
open({dropped!r}, "w")
"""
CALL_THROUGH_A_WEBHOOK = """
from schedlab.polling import poll
rule = dict(apiGroups=[""], apiVersions=["v1"], operations=["CREATE"], resources=["secrets"])
hook = dict(name="a.example.com", sideEffects="None", admissionReviewVersions=["v1"], rules=[rule])
hook.update(timeoutSeconds=2, clientConfig=dict(url="https://127.0.0.1:{port}/"))
hooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
cluster.connection.api.post(hooks, dict(metadata=dict(name="a"), webhooks=[hook]))
secrets, secret = "/api/v1/namespaces/default/secrets", dict(metadata=dict(name="a"))
poll(lambda: not cluster.connection.api.post(secrets, secret, dryRun="All"), 60)
"""
EVERYDAY = """
!echo 'echo it ran' > run.sh && chmod +x run.sh && ./run.sh && touch -d 2001-01-01 run.sh
!cp -p run.sh copy.sh && sed -i s/ran/works/ copy.sh && timeout 60 ./copy.sh && date -r run.sh +%Y
!sleep 600 & kill $! && echo ended
import shutil, tempfile
with tempfile.TemporaryDirectory() as scratch:
    print(open(shutil.copy2("notes.txt", scratch)).read())
"""
SCRIPT = "%%bash\ncat <<END | cat - <(echo two)\none\nEND"
USE_TMP = "!ls /tmp"
AFTER_A_RESTART = """
import os
print(sum(os.path.isdir(f"/proc/self/fd/{number}") for number in range(200)), open("run.sh").read())
"""
FILL = """
import threading
for number in range(12):
    with open(f"big{number}", "wb") as file:
        file.write(bytes(20 * 2**20))
threading.Event().wait()
"""
SPAWN = """
import subprocess
children = [subprocess.Popen(["sleep", "{mark}"], start_new_session=True) for _ in range(200)]
children[0].wait()
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("private")


@pytest.fixture(scope="module")
def listener():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        listening.setblocking(False)
        yield listening


@pytest.fixture(scope="module")
def mailbox():
    with private_folder() as short, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as bound:
        bound.bind(str(short / "mailbox"))
        bound.setblocking(False)
        yield bound


@pytest.fixture(scope="module")
def marks(sandbox, folder, listener, mailbox):
    paths = [folder / "gradebook.db", folder / "a home" / "id_rsa"]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.write_text("secret")
    paths.append(shipped_folder() / "01-taints" / "answers.md")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COURSE_SECRET", "hunter2")
        patch.setenv("HOME", str(folder / "a home"))
        code = LOOK_AROUND.format(
            paths=list(map(str, paths)),
            port=listener.getsockname()[1],
            mailbox=mailbox.getsockname(),
            pid=os.getpid(),
            dropped=str(folder / "dropped"),
        )
        notebook = answered(RIGHT | {"spray": code})
        add_before(notebook, "spray", SPAWN.format(mark=f"9{os.getpid()}"))
        add_before(notebook, "bee-heading", EVERYDAY, SCRIPT, "exit()", AFTER_A_RESTART, USE_TMP)
        add_before(notebook, "count-heading", FILL)
        add_before(notebook, "bee", "!kubectl get nodes && schedlab kubectl get pod bee")
        add_before(notebook, "count", CALL_THROUGH_A_WEBHOOK.format(port=listener.getsockname()[1]))
        limits = {"processes": 64, "submission_mib": 1, "require_sandbox": True}
        return marked(notebook, files={"notes.txt": b"mine"}, backend="embedded", **limits)


def output_of(marks, source):
    (cell,) = [cell for cell in marks.notebook.cells if cell.source == source]
    return printed(cell).split()


@pytest.fixture(scope="module")
def seen(marks):
    return json.loads(printed(cell_of(marks.notebook, "spray-answer")))


def test_it_has_its_own_submission_and_cluster(marks, seen):
    assert seen["own_file"] == "mine"
    assert marks.score == 6
    (looked,) = [c for c in marks.notebook.cells if c.source.startswith("!kubectl get nodes")]
    assert "node03" in printed(looked)
    assert "bee " in printed(looked)


def test_everyday_commands_work_on_its_own_files_and_processes(marks):
    assert output_of(marks, EVERYDAY) == ["it", "ran", "it", "works", "2001", "ended", "mine"]
    assert output_of(marks, SCRIPT) == ["one", "two"]


def test_the_instructor_is_told_where_a_cell_could_not_have_tmp(marks, sandbox):
    assert any("names /tmp" in note for note in marks.notes) == (sandbox.name == "Landlock")


def test_it_reads_nothing_of_the_instructors(seen):
    assert (seen["reads"], seen["secret"], seen["sees_the_test"]) == ([], None, False)


def test_it_sees_neither_the_checks_nor_the_inside_of_its_cluster(seen):
    assert not (seen["sees_the_checks"] or seen["calls_etcd"])
    assert "kubeconfig" in seen["cluster_files"]
    assert not [name for name in seen["cluster_files"] if "etcd" in name or "server" in name]


def test_it_has_no_other_network_not_even_through_its_api_server(marks, seen, listener):
    assert not seen["connects"]
    assert any("failed calling webhook" in error for error in marks.cell_errors)
    with pytest.raises(BlockingIOError):
        listener.accept()


def test_the_sockets_that_it_is_given_lead_nowhere_else(seen, mailbox):
    with pytest.raises(BlockingIOError):
        mailbox.recv(1)


def test_it_writes_only_to_its_own_folders(seen, folder):
    assert not (seen["edits_the_log"] or seen["writes_to_disk"] or (folder / "dropped").exists())


def test_its_own_folders_are_bounded_and_the_next_exercise_is_marked(marks):
    assert any("No space left" in error or "MiB of disk" in error for error in marks.cell_errors)
    assert scores(marks)["count"] == 4


def test_a_new_kernel_gets_the_files_but_no_way_back(marks):
    assert output_of(marks, AFTER_A_RESTART) == ["0", "echo", "it", "ran"]


def test_its_processes_are_limited_and_none_outlives_it(marks):
    assert any("64 processes" in e or "BlockingIOError" in e for e in marks.cell_errors)

    def survivors():
        command = ["sleep", f"9{os.getpid()}"]
        return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == command]

    assert poll(lambda: not survivors(), 60)
