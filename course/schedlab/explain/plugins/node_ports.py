"""Two pods on one node cannot hold the same host port."""

from collections.abc import Iterator

from schedlab.explain.attempt import NodeFilter, SchedulingAttempt
from schedlab.explain.phrases import who
from schedlab.explain.verdict import Reason
from schedlab.rules.objects import Obj, node_of
from schedlab.rules.ports import host_ports, port_clashes

PLUGIN = "NodePorts"
_TAKEN = "node(s) didn't have free ports for the requested pod ports"


def prepare(attempt: SchedulingAttempt) -> NodeFilter:
    if not host_ports(attempt.pod):
        return lambda node: iter([])

    def judge(node: Obj) -> Iterator[Reason]:
        messages = (
            f"Has host port {port.number}/{port.protocol} "
            f"{'taken by' if node_of(holder) else 'kept for'} {who(holder)}."
            for port, holder in port_clashes(attempt.pod, attempt.pods_on(node))
        )
        for message in dict.fromkeys(messages):
            yield Reason(PLUGIN, message, _TAKEN)

    return judge
