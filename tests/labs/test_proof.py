"""`schedlab teach verify` on the shipped labs. Each exercise is proven once, here or there."""

import json

import pytest

from schedlab_grader.notebooks.source import all_labs
from tests.commands import schedlab

pytestmark = [pytest.mark.any_worker, pytest.mark.cluster]
LABS = all_labs()
MUTANTS = 4
# For `make test`: a quick hands-on exercise of each lab but the first, which it grades whole.
SAMPLE = {
    "02-tolerations": "any-colour",
    "03-effects": "soften-the-taint",
    "04-cordon-drain": "first-drain",
    "05-selectors": "redis-finds-its-node",
    "06-node-affinity": "either-fast-disk",
    "07-pod-affinity": "one-on-each-host",
    "08-spread": "spread-over-zones",
    "09-resources-priority": "ask-for-gpus",
    "10-incidents": "bind-by-hand",
    "11-volumes-workloads": "a-disk-for-the-trainer",
    "12-before-the-scheduler": "lift-your-gate",
    "13-scoring-profiles": "ignore-soft-taints",
    "14-devices": "free-a-device",
    "15-upgrade-day": "let-the-broken-go",
}


def prove(keys, *arguments):
    chosen = [word for key in keys for word in ("--exercise", key)]
    done = schedlab("teach", "verify", *arguments, *chosen, "--json", check=False)
    assert done.stdout, done.stderr
    proofs = json.loads(done.stdout)
    assert {proof["exercise"]: proof["problems"] for proof in proofs} == {key: [] for key in keys}
    assert done.returncode == 0
    return proofs


@pytest.mark.core
def test_one_exercise_of_each_lab_is_proven():
    assert list(SAMPLE) == list(LABS)[1:]
    assert all(proof["is_hands_on"] for proof in prove(SAMPLE.values(), "--jobs", 1))


@pytest.mark.parametrize("name", LABS)
def test_the_other_exercises_are_proven_with_a_few_mutants(name):
    keys = [key for key in LABS[name].exercises if key != SAMPLE.get(name)]
    proofs = prove(keys, name, "--mutants", "--sample", MUTANTS)
    assert sum(len(proof["mutants"]) for proof in proofs) == MUTANTS
    predictions = sum(not proof["is_hands_on"] for proof in proofs)
    assert 3 * predictions <= len(LABS[name].exercises)
