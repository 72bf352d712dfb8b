"""Real users' mistakes, each with what a kind cluster did. Driven by plain kubectl."""

import shlex
from collections import Counter
from pathlib import Path

import pytest
import yaml

from schedlab.polling import poll
from schedlab.rules.objects import condition, dig, labels_of, name_of, namespace_of, phase_of
from tests.commands import kubectl
from tests.explain.scenes import assert_the_dump_says_the_same, set_nodes

pytestmark = [pytest.mark.contract, pytest.mark.core]
CASES = sorted((Path(__file__).parent / "cases").glob("*.yaml"))


def describe(pod):
    verdict = condition(pod, "PodScheduled").get("message", "").split(". ")[0].rstrip(".")
    reason = dig(pod, "status", "reason") or verdict
    return f"{labels_of(pod).get('app', name_of(pod))} {phase_of(pod)} {reason}".strip()


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_the_case_ends_as_it_did_on_kind(cluster, path):
    case = yaml.safe_load(path.read_text())
    set_nodes(cluster, case["nodes"])

    def succeeds(*arguments, **options):
        return kubectl(cluster, *arguments, check=False, **options).returncode == 0

    def pods():
        found = cluster.snapshot().pods
        return Counter(describe(pod) for pod in found if namespace_of(pod) == "default")

    observed = case["observed"]
    assert succeeds("apply", "-f", "-", input=case["manifest"]) == observed["accepted"]
    then = [succeeds(*shlex.split(command)[1:]) for command in case.get("then", [])]
    assert then == observed["then_succeeds"]
    cluster.wait()
    # Settling must mean that phases are final. Only the scheduler's wording may still lag.
    phases = Counter(" ".join(text.split()[:2]) for text in pods().elements())
    assert phases == Counter(" ".join(t.split()[:2]) for t in Counter(observed["pods"]).elements())
    poll(lambda: pods() == observed["pods"], timeout=30)
    assert pods() == observed["pods"]
    assert_the_dump_says_the_same(cluster)
