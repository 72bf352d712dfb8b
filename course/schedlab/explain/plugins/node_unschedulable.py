"""A cordoned node takes only pods that tolerate the cordon."""

from collections.abc import Iterator

from schedlab.explain.attempt import NodeFilter, SchedulingAttempt
from schedlab.explain.verdict import Reason
from schedlab.rules.objects import Obj, is_cordoned
from schedlab.rules.taints import CORDON_TAINT, tolerates, tolerations_of

PLUGIN = "NodeUnschedulable"


def prepare(attempt: SchedulingAttempt) -> NodeFilter:
    exempt = any(tolerates(toleration, CORDON_TAINT) for toleration in tolerations_of(attempt.pod))

    def judge(node: Obj) -> Iterator[Reason]:
        if is_cordoned(node) and not exempt:
            yield Reason(PLUGIN, "Is cordoned: closed to new pods.", "node(s) were unschedulable")

    return judge
