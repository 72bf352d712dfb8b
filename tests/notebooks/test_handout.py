"""The files that a notebook carries."""

import os
import shutil

import pytest

from schedlab import InputError
from schedlab_grader.notebooks.build import build_notebook
from schedlab_grader.notebooks.handout import (
    MAX_MIB,
    build_handout,
    carried_files,
    unpack,
    without_files,
)
from schedlab_grader.notebooks.source import LabSource, find_lab
from tests.marking.notebooks import TINY


@pytest.fixture
def lab(tmp_path):
    return LabSource(shutil.copytree(TINY.folder, tmp_path / "labs" / "tiny"))


def name_in_code(lab, *names):
    with (lab.folder / "exercises.py").open("a") as file:
        file.write(f"\nDATA = {names!r}\n")


def test_the_data_that_the_code_names_goes_out_and_nothing_else(lab):
    named = ["sizes.bin", "data/deep/é.txt", "pod.yaml"]
    (lab.folder / "data" / "deep").mkdir(parents=True)
    for name in (*named, "notes.txt", "answers.md~", "data/old-answers.md", "data/.secret"):
        (lab.folder / name).write_bytes(b"\xff\x00")
    name_in_code(lab, "sizes.bin", "data", "*.yaml", "answers.md")
    files = carried_files(build_handout(lab, solutions=True))
    assert sorted(files) == sorted([*named, "exercises.py", "lab.md"])
    assert (unpack("tiny", files) / "labs/tiny/data/deep/é.txt").read_bytes() == b"\xff\x00"


def test_a_shipped_lab_is_carried_only_once_it_is_corrected(tmp_path):
    shipped = find_lab("01-taints")
    assert carried_files(build_handout(shipped)) == {}
    shutil.copytree(shipped.folder, tmp_path / "labs" / shipped.name)
    notebook = build_handout(find_lab(shipped.name, tmp_path))
    assert without_files(notebook) == build_notebook(shipped)
    assert sorted(carried_files(notebook)) == ["exercises.py", "experiment.py", "lab.md"]


def test_too_much_data_is_refused(lab):
    (lab.folder / "big.bin").touch()
    os.truncate(lab.folder / "big.bin", MAX_MIB * 2**20)
    name_in_code(lab, "big.bin")
    with pytest.raises(InputError, match=f"at most {MAX_MIB} MiB"):
        build_handout(lab)


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ({"format": 2}, "Upgrade schedlab"),
        ("text", "damaged"),
        ({"format": 1, "files": {"lab.md": "cut sho"}}, "damaged"),
        ({"format": 1, "files": {"../lab.md": ""}}, "damaged"),
        ({"format": 1, "files": {"a": "", "a/b": ""}}, "damaged"),
    ],
)
def test_damaged_or_newer_files_get_a_sentence(stored, message):
    with pytest.raises(InputError, match=message):
        unpack("tiny", carried_files({"metadata": {"schedlab": {"handout": stored}}}))
