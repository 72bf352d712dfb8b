"""`schedlab teach verify` on each shipped lab, with a seeded sample of its mutants."""

import json

import pytest

from schedlab_grader.notebooks.source import all_labs
from tests.commands import schedlab

SAMPLE = 4


@pytest.mark.any_worker
@pytest.mark.parametrize("name", all_labs())
@pytest.mark.cluster
def test_every_exercise_is_proven(name):
    done = schedlab("teach", "verify", name, "--mutants", "--sample", SAMPLE, "--json", check=False)
    assert done.stdout, done.stderr
    proofs = json.loads(done.stdout)
    assert {proof["exercise"]: proof["problems"] for proof in proofs if proof["problems"]} == {}
    assert done.returncode == 0
    assert sum(len(proof["mutants"]) for proof in proofs) == SAMPLE
    assert 3 * sum(proof["is_hands_on"] for proof in proofs) >= 2 * len(proofs) > 0
