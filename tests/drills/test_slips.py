"""What the drills say of a beginner's slips, and that the advice works when it is followed."""

import re

import pytest

from schedlab import Cluster
from schedlab_grader.exercises.results import Outcome
from tests.drills.shell import attempt_at, in_the_shell
from tests.drills.test_bank import BANK

# These read what happened to pods, or count them. `make test-long` tries the others.
QUICK = ("tonights-repairs", "pick-the-victims", "claim-one-volume")


def variant_of(key):
    return BANK[key].topic.variant(key, 1)


def commands_of(variant):
    return variant.solution.partition("\n")[2]


def follow(home, result):
    advice = "\n".join(one.why for one in result.mistakes)
    commands = re.findall(r"kubectl [^`\n]+", advice)
    assert commands, result.text()
    assert not result.must_start_over
    in_the_shell(home, "\n".join(commands))


@pytest.mark.parametrize(
    "key", [key if key in QUICK else pytest.param(key, marks=pytest.mark.long) for key in BANK]
)
def test_a_scratch_pod_costs_a_part_until_it_is_deleted(shared_home, key):
    variant = variant_of(key)
    with attempt_at(shared_home, variant.exercise) as attempt:
        in_the_shell(shared_home, commands_of(variant))
        Cluster(shared_home).run("scratch", namespace=variant.exercise.namespace)
        result = attempt.judge()
        assert result.score == 0.75 * result.max_score, result.text()
        follow(shared_home, result)
        assert attempt.judge().outcome is Outcome.PASSED


@pytest.mark.parametrize("key", ["two-conditions", "write-a-budget"])
def test_an_answer_in_the_wrong_namespace_is_told_so(shared_home, key):
    variant = variant_of(key)
    namespace = variant.exercise.namespace
    with attempt_at(shared_home, variant.exercise) as attempt:
        in_the_shell(shared_home, commands_of(variant).replace(f" -n {namespace}", ""))
        result = attempt.judge()
        assert f"in the namespace {namespace}, but you made it in default" in result.text()
        follow(shared_home, result)
        in_the_shell(shared_home, commands_of(variant))
        assert attempt.judge().outcome is Outcome.PASSED


def test_pods_with_an_old_priority_are_told_to_restart(shared_home):
    variant = variant_of("a-class-in-between")
    values, commands = variant.exercise.values, commands_of(variant)
    with attempt_at(shared_home, variant.exercise) as attempt:
        in_the_shell(shared_home, commands.replace(str(values["value"]), "1"))
        assert attempt.judge().score == 1
        in_the_shell(shared_home, f"kubectl delete priorityclass {values['new']}")
        assert "restart" not in attempt.judge().text()
        in_the_shell(shared_home, commands)
        follow(shared_home, attempt.judge())
        assert attempt.judge().outcome is Outcome.PASSED


LOST = {
    "lift-the-gates": (
        "kubectl patch pod {{ ready }} -n {{ namespace }} "
        """-p '{"spec": {"nodeSelector": {"{{ key }}": "wrong"} } }'""",
        "should fit exactly",
    ),
    "tonights-repairs": ("kubectl delete pods -n {{ namespace }} -l app={{ app }}", "was deleted"),
    "upgrade-in-turn": ("kubectl cordon node01 node02", "closed together"),
    "pick-the-victims": ("kubectl delete pod -n {{ namespace }} {{ victims[0] }}", "you removed"),
}


@pytest.mark.parametrize("key", LOST)
def test_a_slip_that_cannot_be_undone_is_final(shared_home, key):
    exercise, (slip, words) = variant_of(key).exercise, LOST[key]
    with attempt_at(shared_home, exercise) as attempt:
        in_the_shell(shared_home, exercise.fill(slip))
        (final,) = [one for one in attempt.judge().mistakes if one.is_final]
        assert words in final.sentence
