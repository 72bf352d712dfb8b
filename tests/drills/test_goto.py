"""Moving between a mock exam's tasks."""

import json
import re
import time

from schedlab.backends import lifecycle
from schedlab_grader.drills.bank import drills
from schedlab_grader.drills.record import MockExam, editing_record
from tests.commands import ROOT
from tests.drills.shell import drill, in_the_shell

KINDS = "nodes,deployments,pods,pdb,namespaces"


def sit(home, *ids):
    """Begin an exam of these drills, and return their solutions."""
    bank = {one.exercise.id: one for one in drills(ROOT)}
    with editing_record(home) as record:
        record.exam = MockExam([bank[key].new_run(3) for key in ids], time.time() + 36_000)
        record.scene, record.folder = "", str(ROOT)
    assert drill(home, "exam").stdout.startswith("Task 1 of")
    return [bank[key].topic.variant(key, 3).solution.partition("\n")[2] for key in ids]


def held(home):
    items = json.loads(in_the_shell(home, f"kubectl get {KINDS} -A -o json").stdout)["items"]
    return {one["metadata"]["uid"]: (one["metadata"]["name"], one.get("spec")) for one in items}


def test_work_and_its_history_are_kept(home, cluster):
    ids = "tonights-repairs", "admit-one-app", "a-stubborn-node"
    first, second, third = sit(home, *ids)
    in_the_shell(home, first)
    cluster.wait()
    left = held(home)
    assert "Untouched tasks: 2.\n" in drill(home, "goto", "3").stdout
    # A right answer, but for a deletion that only the history shows.
    in_the_shell(home, f"kubectl delete pods -A -l app --now\n{third}")
    assert drill(home, "next").stdout.startswith("Task 2 of 3")
    assert held(home) != left
    assert drill(home, "goto", "1").stdout.startswith("Task 1 of 3")
    assert held(home) == left
    assert home.exam_file.exists()
    states = re.findall(r": (.*)", drill(home, "goto").stdout)
    assert states == ["you are here", "untouched", "worked on"]
    assert "from 1 to 3" in drill(home, "goto", "4", check=False).stderr

    drill(home, "goto", "2")
    lifecycle.down(home)
    assert "is as you last left it" in drill(home, "next").stderr
    in_the_shell(home, second)
    assert "ENDS the exam" in drill(home, "next").stdout
    review = drill(home, "next").stdout
    assert [sign == "✓" for sign in re.findall(r"(?m)^(.) \d\. ", review)] == [True, True, False], (
        review
    )
    assert "only through the Eviction API" in review
    assert not list(home.root.glob("*mock-exam*"))
    cluster.reset()
    assert not cluster.snapshot().poddisruptionbudgets


def test_the_schedulers_scores_outlast_the_cluster(home, cluster):
    """A task on simulated nodes replaces the cluster too."""
    first, _ = sit(home, "pack-and-spread", "write-a-budget")
    in_the_shell(home, first)
    drill(home, "next")
    lifecycle.down(home)
    drill(home, "exam")
    assert drill(home, "goto", "1").stdout.startswith("Task 1 of 2")
    review = drill(home, "exam", "--stop").stdout
    assert "✓ 1. " in review, review


def test_a_score_whose_work_was_not_kept_is_not_replaced_unasked(home):
    """So it is on kind, and in an exam that an earlier release began."""
    sit(home, "admit-one-app", "write-a-budget")
    with editing_record(home) as record:
        record.exam.questions[1].score = 1
    assert "add --again" in drill(home, "goto", "2", check=False).stderr
    assert drill(home, "goto", "2", "--again").stdout.startswith("Task 2 of 2")
    drill(home, "exam", "--stop")
