"""Dumps and manifests as they come: bundles, archives, logs, warnings, folders and large charts."""

import gzip
import io
import json
import re
import shlex
import shutil
import tarfile
from pathlib import Path

import pytest
import yaml

from schedlab import InputError, explain_dump
from schedlab.copies import FETCH_ALL, copy_of_dump
from schedlab.manifests import dump_files, read_manifest
from schedlab.manifests.dumps import Dump
from schedlab.manifests.unapplied import MAX_UNAPPLIED_BYTES, read_unapplied
from schedlab.rules.objects import name_of
from tests.commands import kubectl, schedlab
from tests.contract.objects import manifest, workload

SAMPLES = Path(__file__).parent / "dumps"
BUNDLE = SAMPLES / "support-bundle"
PODS_FILE = "cluster-resources/pods/default.json"
NODES = json.loads((BUNDLE / "cluster-resources/nodes.json").read_text())
PODS = json.loads((BUNDLE / PODS_FILE).read_text())
WRITERS = {
    "JSON": lambda value: json.dumps(value, indent=4) + "\n",
    "YAML": lambda value: "---\n" + yaml.safe_dump(value),
}
each_format = pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)


def read(source):
    dump = Dump(source)
    return list(map(name_of, dump)), "\n".join(dump.notes)


def refusal(source):
    with pytest.raises(InputError) as caught:
        explain_dump(source)
    assert "s3cret" not in str(caught.value)
    return str(caught.value)


def archive(folder):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        tar.add(folder, "bundle")
    return packed.getvalue()


@pytest.fixture
def bundle(tmp_path):
    return shutil.copytree(BUNDLE, tmp_path / "bundle")


@pytest.mark.parametrize(
    ("sample", "words"),
    [
        ("support-bundle", ["oven", "cpu", "2 files", "cluster-info/cluster_version.json"]),
        ("cluster-info.txt", ["oven", "cpu", "the logs of 1 container"]),
        ("after-a-warning.json", ["trainer-0", "Skipped 1 line"]),
    ],
)
def test_the_samples_are_read_and_say_what_was_skipped(sample, words):
    text = str(explain_dump(SAMPLES / sample))
    assert [word for word in words if word not in text] == []
    assert words[-1] in copy_of_dump(SAMPLES / sample).notes[-1]


def test_a_rehearsal_says_what_was_skipped(own_home):
    done = schedlab("rehearse", "drain", "alder", "--from", BUNDLE, check=False)
    assert "Skipped 2 files" in done.stdout


def test_hundreds_of_other_files_make_one_short_note(bundle):
    for number in range(300):
        (bundle / f"{number}.log").write_text("s3cret")
    (bundle / "empty.json").touch()
    (bundle / "analysis.json").write_text('[{"kind": "Pod", "name": "a reference"}]')
    (bundle / "redacted.yaml").write_text("- kind: Volume\n  spec:\n    ip: ***HIDDEN***\n")
    names, notes = read(bundle)
    assert names == ["alder", "oven"]
    assert re.fullmatch(r'Skipped 305 files [^"]*("[^"]*"(, )?){3} and 302 more\.', notes)


def test_files_that_a_shell_expanded_may_hold_other_data():
    assert read(sorted(BUNDLE.rglob("*.json"))) == read(BUNDLE)


def test_objects_with_no_kind_are_known_by_their_path(bundle):
    bare = [{key: pod[key] for key in ("metadata", "spec", "status")} for pod in PODS["items"]]
    (bundle / PODS_FILE).write_text(json.dumps(bare))
    assert explain_dump(bundle).causes == explain_dump(BUNDLE).causes != []


BROKEN = {
    "cut JSON": ("more.json", WRITERS["JSON"](PODS)[:-40]),
    "cut YAML that still parses": ("more.yaml", yaml.safe_dump(PODS).partition("  status:")[0]),
    "no head": ("more.json", WRITERS["JSON"](PODS).partition('"items": [')[2]),
    "empty": (PODS_FILE, ""),
    "an error": (PODS_FILE, "Error from server (Forbidden): s3cret\n"),
    "cut gzip": ("more.json.gz", gzip.compress(json.dumps(PODS).encode())[:-20]),
}


@pytest.mark.parametrize(("name", "content"), BROKEN.values(), ids=BROKEN)
def test_a_broken_file_of_pods_is_refused_by_its_path(bundle, name, content):
    (bundle / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    assert f'"{bundle / name}"' in refusal(bundle)
    assert f'"{bundle / name}"' in refusal([BUNDLE, bundle / name])


def test_a_bundle_is_read_from_its_archive(bundle, tmp_path):
    (bundle / "._nodes.json").write_bytes(b"\0\5\26\7")
    (bundle / "link.json").symlink_to(SAMPLES / "after-a-warning.json")
    (tmp_path / "bundle.tar.gz").write_bytes(gzip.compress(archive(bundle)))
    names, notes = read(tmp_path / "bundle.tar.gz")
    assert names == ["alder", "oven"]
    assert '"bundle/cluster-info/cluster_version.json"' in notes


def test_an_archive_that_is_cut_anywhere_is_refused():
    whole = archive(BUNDLE)
    for length in range(512, len(whole.rstrip(b"\0")), 256):
        assert "cut short" in refusal(whole[:length])
    assert "Unpack it" in refusal(b"PK\3\4s3cret")


def test_gzip_is_read_from_standard_input(tmp_path):
    packed = tmp_path / "dump.gz"
    packed.write_bytes(gzip.compress((SAMPLES / "cluster-info.txt").read_bytes()))
    with packed.open("rb") as file:
        assert "oven" in schedlab("explain", "--from", "-", stdin=file).stdout


def test_the_limit_counts_what_all_the_files_unpack_to(monkeypatch):
    monkeypatch.setattr(dump_files, "MAX_DUMP_MIB", 1)
    padded = gzip.compress(json.dumps(NODES).encode() + b" " * 600_000)
    assert read(padded)[0] == ["alder"]
    assert "larger than 1 MiB" in refusal([padded, padded])
    # The fault at the end is never reached.
    assert "larger than 1 MiB" in refusal(gzip.compress(bytes(2**24))[:-8])


@each_format
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_log_may_hold_anything(write, line_end):
    about = "logs for container main of pod default/oven ===="
    log = write(PODS).replace("oven", "s3cret") + "==== END logs for another ====\n{ no line end"
    text = f"{write(NODES)}==== START {about}\n{log}==== END {about}\n{write(PODS)}"
    text = text.replace("\n", line_end)
    assert read(text) == (["alder", "oven"], "Skipped the logs of 1 container.")
    assert f"line {text.count(line_end) + 1}" in refusal(text + "]")
    names, notes = read(text.partition("no line end")[0])
    assert names == ["alder"]
    assert "cut short" in notes


@each_format
@pytest.mark.parametrize(
    ("line", "is_error"),
    [
        ("Warning: s3cret is deprecated in v1.33+; use {this}: one", False),
        ("W0102 10:11:12.131415   77 gcp.go:119] WARNING: s3cret", False),
        ("ann@laptop:~$ kubectl get s3cret -o json", False),
        ("No resources found in s3cret namespace.", False),
        ('E0102 10:11:12.131415   77 memcache.go:287] "Unhandled Error" err="s3cret"', True),
        ("Error from server (Forbidden): s3cret is forbidden", True),
        ('error: the server doesn\'t have a resource type "s3cret"', True),
    ],
)
def test_kubectls_remarks_are_skipped_wherever_they_are(write, line, is_error):
    names, notes = read(f"{line}\n{write(NODES)}{line}\n{write(PODS)}{line}")
    assert names == ["alder", "oven"]
    assert notes.startswith("Skipped 3 lines")
    assert ("may lack some objects" in notes, "s3cret" in notes) == (is_error, False)


def test_every_command_that_is_printed_works(cluster, tmp_path, monkeypatch):
    cluster.run("oven", node_selector={"disk": "ssd"})
    cluster.wait()

    def obey(advice):
        commands = re.findall(r"kubectl (.*) > (\S+)", advice)
        assert commands
        for arguments, file in commands:
            (tmp_path / file).write_text(kubectl(cluster, *shlex.split(arguments)).stdout)
        return [tmp_path / file for _, file in commands]

    def is_stuck(dump):
        return explain_dump(dump).causes[0].stuck[0].target == "pod/oven"

    with monkeypatch.context() as patch:
        patch.setattr(dump_files, "MAX_DUMP_MIB", 0)
        too_large = refusal(BUNDLE)
    nodes, pods = obey(too_large)
    assert is_stuck([nodes, pods])
    assert is_stuck([pods, *obey(refusal(pods))])
    assert is_stuck([nodes, *obey(refusal(nodes))])
    assert is_stuck([nodes, pods, *obey(str(explain_dump([nodes, pods])))])
    assert is_stuck(obey(FETCH_ALL))
    whole = obey(read(kubectl(cluster, "cluster-info", "dump").stdout)[1])
    assert is_stuck(whole)
    assert "may be missing" not in read(whole)[1]
    assert is_stuck(kubectl(cluster, "cluster-info", "dump", "-A", "-o", "yaml").stdout)
    kubectl(cluster, "cluster-info", "dump", "-A", "--output-directory", tmp_path / "folder")
    assert is_stuck(tmp_path / "folder")


@pytest.fixture
def chart(tmp_path):
    """A folder of over 1 MiB, in which the Namespace comes after what needs it."""
    app = workload("Deployment")
    app["metadata"]["namespace"] = "shop"
    boards = [manifest("ConfigMap", f"board{n}", data={"a": "x" * 200_000}) for n in range(8)]
    files = {
        "app.yaml": [app],
        "boards.yml": boards,
        "setup/namespace.yaml": [manifest("Namespace", "shop")],
        "Chart.yaml": [{"apiVersion": "v2", "name": "shop"}],
        "values.yaml": [{"controller": {"kind": "Deployment"}}],
        "kustomization.yaml": [{"kind": "Kustomization"}],
    }
    (tmp_path / "chart/setup").mkdir(parents=True)
    for name, objects in files.items():
        (tmp_path / "chart" / name).write_text(yaml.safe_dump_all(objects))
    return tmp_path / "chart"


def test_a_large_folder_is_explained_live_and_from_a_dump(cluster, chart):
    live = schedlab("explain", "-f", chart).stdout
    assert live == f"{cluster.explain(chart)}\n"
    for text in (live, schedlab("explain", "-f", chart, "--from", BUNDLE).stdout):
        assert text.startswith("A pod of deployment/app")
        assert re.search(r"Skipped 3 files .*chart/values\.yaml", text)


def test_a_fault_in_a_folder_is_named_by_its_path(chart):
    (chart / "setup/pod.yaml").write_text("apiVersion: v1\nmetadata:\n  name: bee\n")
    with pytest.raises(InputError, match=r"chart/setup/pod\.yaml, line 1: .* no kind"):
        read_unapplied(chart)
    (chart / "nothing").mkdir()
    with pytest.raises(InputError, match="has no manifest"):
        read_unapplied(chart / "nothing")


def test_explain_takes_more_than_apply_but_not_everything(chart):
    assert len(read_unapplied(chart / "boards.yml").documents) == 8
    with pytest.raises(InputError, match="larger than 1 MiB"):
        read_manifest(chart / "boards.yml")
    with (chart / "app.yaml").open("wb") as file:
        file.truncate(MAX_UNAPPLIED_BYTES + 1)
    for source in (chart, chart / "app.yaml"):
        with pytest.raises(InputError, match="larger than 32 MiB"):
            read_unapplied(source)
