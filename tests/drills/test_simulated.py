"""The drills on devices need simulated nodes: on kind, and beside the other topics."""

import re
from pathlib import Path

import pytest

from schedlab.backends.home import Home
from schedlab_grader.drills.bank import drills
from schedlab_grader.drills.mock_exam import begin
from schedlab_grader.drills.record import editing_record
from schedlab_grader.drills.scenes import Scenes
from schedlab_grader.drills.trainer import Trainer, Words
from tests.drills.shell import drill, in_the_shell
from tests.drills.test_goto import sit

BANK = drills(Path("/nowhere"))
FOR_KIND = {one.exercise.id for one in BANK if not one.exercise.spec.blueprint}


@pytest.fixture
def on_kind(tmp_path, monkeypatch):
    monkeypatch.setenv("SCHEDLAB_BACKEND", "kind")
    return Home(tmp_path / "home")


def test_on_kind_none_is_picked_unasked(on_kind, monkeypatch):
    assert {"claim-by-attributes", "the-claim-waits"}.isdisjoint(FOR_KIND)
    monkeypatch.setattr(Scenes, "set", lambda *_: None)
    with editing_record(on_kind) as record:
        trainer = Trainer(on_kind, record, Words("", ""))
        assert {trainer.start(None, seed)[0].exercise.id for seed in range(len(BANK))} == FOR_KIND
        exam = begin(on_kind, record, len(FOR_KIND), None)
    assert {run.drill for run in exam.questions} == FOR_KIND


def test_on_kind_asking_for_one_says_what_it_needs(on_kind):
    refused = drill(on_kind, "start", "devices", check=False)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "needs simulated nodes" in refused.stderr


@pytest.mark.kind
def test_a_running_kind_cluster_keeps_its_work(home, cluster):
    cluster.run("mine")
    assert "needs simulated nodes" in drill(home, "start", "devices", check=False).stderr
    assert cluster.snapshot().pod("mine")


def test_a_mock_exam_keeps_work_across_both_kinds_of_nodes(home):
    devices, taints = sit(home, "the-claim-waits", "admit-one-app")
    in_the_shell(home, devices)
    assert "this needs one" not in drill(home, "next").stderr
    in_the_shell(home, taints)
    drill(home, "goto", "1")
    review = drill(home, "exam", "--stop").stdout
    assert re.findall(r"(?m)^(.) \d\. ", review) == ["✓", "✓"], review
