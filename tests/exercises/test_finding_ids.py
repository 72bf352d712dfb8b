"""A finding's id says which expectation failed, and the class report counts by it."""

from contextlib import suppress

from schedlab.rules.objects import name_of
from schedlab_grader.classroom.reports.lab import Mistake, common_mistakes
from schedlab_grader.exercises.expect import Expect
from schedlab_grader.exercises.results import Outcome, Result
from schedlab_grader.exercises.scoring import Scorecard, Unmet
from schedlab_grader.marking.marks import ExerciseMark
from tests.explain.builders import node, placed, pod, world


def findings(check, *objects):
    card, cluster = Scorecard(), world(node("node01"), *objects)
    expect = Expect(card, None, None, cluster, cluster, {})
    with suppress(Unmet):
        check(expect)
    return card.findings


def mistakes(check, *objects):
    return [finding for finding in findings(check, *objects) if not finding.holds]


def expect_label(expect, found, key):
    has = found["metadata"]["labels"]
    expect.that(key in has, f"{name_of(found)} should have the label {key}", f"it has {has}")


def labels_on_each_pod(expect):
    for found in expect.now.pods:
        expect_label(expect, found, "app")
        expect_label(expect, found, "tier")


def test_generated_names_and_a_students_values_leave_the_id_alone():
    right = pod("web-aaaaa", labels={"app": "", "tier": ""})
    answers = [pod("web-x7k2p")], [right, pod("web-q9z4m", labels={"ap": "web"})]
    [ann], [bob] = [mistakes(labels_on_each_pod, *pods) for pods in answers]
    assert ann.expected != bob.expected
    assert ann.id == bob.id


def test_two_calls_of_one_helper_are_two_expectations():
    answers = pod(), pod(labels={"app": "web"})
    [no_app], [no_tier] = [mistakes(labels_on_each_pod, answer) for answer in answers]
    assert no_app.id != no_tier.id


def test_each_expectation_of_one_line_has_its_own_id():
    def check(expect):
        expect.pod("bee").fits_only("node01").pending()

    answers = pod("bee", nodeSelector={"a": "b"}), placed("node01", "bee"), pod("bee")
    assert len({mistakes(check, answer)[0].id for answer in answers}) == 3


def test_each_part_of_a_loop_has_its_own_id():
    def check(expect):
        for label in ("disk=ssd", "size=big"):
            with expect.part(1):
                expect.nodes("node01").labelled(label)

    disk, size = mistakes(check)
    assert disk.id != size.id


def test_text_can_leave_out_what_held():
    found = findings(labels_on_each_pod, pod("bee", labels={"app": "web"}))
    result = Result("labels", Outcome.FAILED, 0, 1, found, notes=["✓ is part of this note."])
    assert "label app" in result.text()
    assert result.text(only_mistakes=True).splitlines() == [
        "Not right: 0 of 1 point",
        "✗ bee should have the label tier, but it has {'app': 'web'}.",
        "✓ is part of this note.",
    ]


def mark(expected, found, key=""):
    ids = {key: expected} if key else {}
    return ExerciseMark("bee", "A bee", "failed", 0, 1, {expected: found}, "", ids)


def test_the_report_counts_by_id_and_shows_the_commonest_wording():
    marks = [
        mark("web-1 should run", "it has gone", "other"),
        mark("web-1 should run", "it failed", "runs"),
        mark("web-2 should run", "it waits", "runs"),
        mark("web-2 should run", "it waits", "runs"),
    ]
    assert common_mistakes(marks) == [
        Mistake("web-2 should run", "it waits", 3),
        Mistake("web-1 should run", "it has gone", 1),
    ]


def test_records_without_ids_join_those_with_the_same_wording():
    old = [mark("bee should run", "it waits"), *[mark("bee should fly", "it walks")] * 2]
    new = [mark("bee should run", "it waits", "runs"), mark("wasp should run", "it failed", "runs")]
    assert [one.students for one in common_mistakes(old)] == [2, 1]
    assert common_mistakes(old + new) == [
        Mistake("bee should run", "it waits", 3),
        Mistake("bee should fly", "it walks", 2),
    ]
