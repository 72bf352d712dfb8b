"""A kubelet rejects a pod that is meant for another operating system. The scheduler never asks."""

from collections.abc import Iterator

from schedlab.explain.attempt import NodeFilter, SchedulingAttempt
from schedlab.explain.verdict import Reason
from schedlab.rules.kubelet import OS_LABEL, os_mismatches
from schedlab.rules.objects import Obj

PLUGIN = "PodOS"


def prepare_for_kubelet(attempt: SchedulingAttempt) -> NodeFilter:
    def judge(node: Obj) -> Iterator[Reason]:
        for where, system in os_mismatches(attempt.pod, node).items():
            what = f"label {where}" if where == OS_LABEL else where
            yield Reason(PLUGIN, f'Does not run "{system}", which your pod\'s {what} asks for.')

    return judge
