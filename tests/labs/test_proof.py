"""`schedlab teach verify` on each shipped lab. In a file of its own, to run beside the others."""

import json

import pytest

from schedlab_grader.notebooks.source import all_labs
from tests.commands import schedlab


@pytest.mark.parametrize("name", all_labs())
def test_every_exercise_is_proven(name):
    done = schedlab("teach", "verify", name, "--json", check=False)
    assert done.stdout, done.stderr
    proofs = json.loads(done.stdout)
    assert {proof["exercise"]: proof["problems"] for proof in proofs if proof["problems"]} == {}
    assert done.returncode == 0
    assert 3 * sum(proof["is_hands_on"] for proof in proofs) >= 2 * len(proofs) > 0
