"""A value that a pod's author did not write is never put down to them."""

import pytest

from schedlab.rules.layout import GPU
from tests.explain.builders import container, limit_range, pod, thing, workload

HEAVY = thing("RuntimeClass", "heavy", handler="runc", overhead={"podFixed": {"cpu": "5"}})
BOXED = thing("RuntimeClass", "boxed", handler="runc", scheduling={"nodeSelector": {"box": "yes"}})
PROXY = container("proxy", requests={"cpu": "3"}, restartPolicy="Always")

CASES = {
    "a default request": (
        [limit_range(defaultRequest={"cpu": "5"})],
        {},
        "the pod needs 5. The LimitRange house gives the container main a default request of 5.",
    ),
    "a default limit": (
        [limit_range(default={"cpu": "5"})],
        {},
        "the pod needs 5. The LimitRange house gives",
    ),
    "its own limit": (
        [limit_range(defaultRequest={"cpu": "1"})],
        {"containers": [container(resources={"limits": {"cpu": "5"}})]},
        "the pod needs 5. The container main sets only a limit of 5, and Kubernetes copies that",
    ),
    "a request that equals the limit": (
        [],
        {"containers": [container(resources={"limits": {"cpu": "5"}, "requests": {"cpu": "5"}})]},
        "your pod asks for 5.",
    ),
    "a GPU": (
        [],
        {"containers": [container(resources={"limits": {GPU: 1}})]},
        "your pod asks for 1.",
    ),
    "overhead": (
        [HEAVY],
        {"runtimeClassName": "heavy", "requests": {"cpu": "1"}},
        "the pod needs 6. The RuntimeClass heavy adds an overhead of 5.",
    ),
    "a class's selector": (
        [BOXED],
        {"runtimeClassName": "boxed"},
        "but the RuntimeClass boxed asks for box=yes.",
    ),
    "a pod-level request": (
        [],
        {"resources": {"requests": {"cpu": "5"}}, "requests": {"cpu": "1"}},
        "your pod asks for 5. That is set for the whole pod",
    ),
    "a pod-level limit": (
        [limit_range(defaultRequest={"cpu": "1"})],
        {"resources": {"limits": {"cpu": "5"}}},
        "the pod needs 5. The pod's own resources field sets only a limit of 5",
    ),
    "a sidecar": (
        [],
        {"initContainers": [PROXY], "requests": {"cpu": "2"}},
        "your pod asks for 5. The sidecar proxy counts too",
    ),
}


@pytest.mark.parametrize(("rules", "spec", "words"), CASES.values(), ids=CASES)
def test_in_a_file_in_a_pod_and_in_a_template(cluster, rules, spec, words):
    def said(story):
        return " ".join(reason.message for reason in story.verdicts["node01"].reasons)

    subjects = [pod(**spec), workload("Deployment", "web", **spec)]
    for subject in subjects:
        assert words in said(cluster.explain([*rules, subject]))
    cluster.apply([*rules, *subjects])
    cluster.wait()
    for target in ("p", "web"):
        assert words in said(cluster.explain(target))
        assert "nit container" not in said(cluster.explain(target))
