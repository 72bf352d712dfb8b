"""A pod whose author wrote `nodeName` can go nowhere else."""

from collections.abc import Iterator

from schedlab.explain.attempt import NodeFilter, SchedulingAttempt
from schedlab.explain.verdict import Reason, typo_hint
from schedlab.rules.objects import Obj, is_pinned, name_of, node_of
from schedlab.wording import closest

PLUGIN = "NodeName"


def prepare(attempt: SchedulingAttempt) -> NodeFilter:
    wanted = node_of(attempt.pod) if is_pinned(attempt.pod) else ""
    message = f'Is not "{wanted}", which your pod\'s nodeName asks for.'
    reason = Reason(PLUGIN, message, "node(s) didn't match the requested node name")
    if wanted and wanted not in (names := attempt.snapshot.nodes_by_name):
        reason = reason.with_hint(typo_hint(" No node has that name.", closest(wanted, names)))

    def judge(node: Obj) -> Iterator[Reason]:
        if wanted and name_of(node) != wanted:
            yield reason

    return judge
