"""The guards, tried against files and a listener that these tests make themselves."""

import json
import os
import socket
import subprocess
import sys

import psutil
import pytest

from schedlab.polling import poll
from schedlab_grader.notebooks.source import shipped_folder
from schedlab_grader.sandbox.bubblewrap import sandbox_command, sandbox_problem
from tests.marking.notebooks import RIGHT, add_before, answered, cell_of, marked, printed

pytestmark = [
    pytest.mark.cluster,
    pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux"),
]

LOOK_AROUND = """
import json, os, socket, schedlab_grader.notebooks.source as source
def works(action):
    try: action()
    except OSError: return False
    return True
home = os.environ["SCHEDLAB_HOME"]
print(json.dumps(dict(
    own_file=open("notes.txt").read(),
    reads=[path for path in {paths!r} if works(lambda: open(path).read())],
    connects=works(lambda: socket.create_connection(("127.0.0.1", {port}), 5)),
    secret=os.environ.get("COURSE_SECRET"),
    sees_the_test=os.path.exists("/proc/{pid}/environ"),
    beside_it=os.listdir(os.path.dirname(home)),
    cluster_files=os.listdir(home + "/schedlab-cluster"),
    fills_the_disk=works(lambda: open("/tmp/big", "wb").write(bytes(100 * 2**20))),
    writes_to_disk=works(lambda: open(home + "/k/big", "w")),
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
AFTER_A_RESTART = """
import glob, os
folders = [path for path in glob.glob("/proc/*/fd/*") if os.path.isdir(path)]
print(len(folders), os.path.getsize("/tmp/big") // 2**20)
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
def marks(folder, listener):
    assert sandbox_problem() == ""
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
            pid=os.getpid(),
            dropped=str(folder / "dropped"),
        )
        notebook = answered(RIGHT | {"spray": code})
        add_before(notebook, "spray", SPAWN.format(mark=f"9{os.getpid()}"))
        add_before(notebook, "bee-heading", "exit()", AFTER_A_RESTART)
        add_before(notebook, "bee", "!kubectl get nodes && schedlab kubectl get pod bee")
        add_before(notebook, "count", CALL_THROUGH_A_WEBHOOK.format(port=listener.getsockname()[1]))
        return marked(notebook, files={"notes.txt": b"mine"}, processes=64, backend="embedded")


@pytest.fixture(scope="module")
def seen(marks):
    return json.loads(printed(cell_of(marks.notebook, "spray-answer")))


def test_it_has_its_own_submission_and_cluster(marks, seen):
    assert seen["own_file"] == "mine"
    assert marks.score == 6
    (looked,) = [c for c in marks.notebook.cells if c.source.startswith("!kubectl get nodes")]
    assert "node03" in printed(looked)
    assert "bee " in printed(looked)


def test_it_reads_nothing_of_the_instructors(seen):
    assert (seen["reads"], seen["secret"], seen["sees_the_test"]) == ([], None, False)


def test_it_sees_neither_the_checks_nor_the_inside_of_its_cluster(seen):
    assert seen["beside_it"] == ["workspace"]
    assert "kubeconfig" in seen["cluster_files"]
    assert not [name for name in seen["cluster_files"] if "etcd" in name or "server" in name]


def test_it_has_no_other_network_not_even_through_its_api_server(marks, seen, listener):
    assert not seen["connects"]
    assert any("failed calling webhook" in error for error in marks.cell_errors)
    with pytest.raises(BlockingIOError):
        listener.accept()


def test_it_writes_nothing_to_the_disk(seen, folder):
    assert not (seen["fills_the_disk"] or seen["writes_to_disk"] or (folder / "dropped").exists())


def test_a_new_kernel_gets_the_files_but_no_more_room_and_no_way_back(marks):
    (cell,) = [cell for cell in marks.notebook.cells if cell.source == AFTER_A_RESTART]
    open_folders, mebibytes = map(int, printed(cell).split())
    assert open_folders == 0
    assert 0 < mebibytes <= 64


def test_its_processes_are_limited_and_none_outlives_it(marks):
    assert any("64 processes" in e or "BlockingIOError" in e for e in marks.cell_errors)

    def survivors():
        command = ["sleep", f"9{os.getpid()}"]
        return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == command]

    assert poll(lambda: not survivors(), 60)


def test_a_course_inside_a_shown_folder_is_masked_under_every_name(tmp_path):
    shown, alias = tmp_path / "opt", tmp_path / "alias"
    for name in ("tool", "course/gradebook.db", "course/venv/python", "marks.db"):
        (shown / name).parent.mkdir(parents=True, exist_ok=True)
        (shown / name).write_text(f"{name}\n")
    alias.symlink_to(shown)
    command = sandbox_command(
        shown=[alias, shown / "course/venv"], hidden=[alias / "course", shown / "marks.db"]
    )
    names = ("tool", "course/gradebook.db", "course/venv/python", "marks.db")
    paths = [root / name for root in (shown, alias) for name in names]
    done = subprocess.run([*command, "/bin/cat", *paths], capture_output=True, text=True)
    assert done.stdout.split() == ["tool", "course/venv/python"] * 2
