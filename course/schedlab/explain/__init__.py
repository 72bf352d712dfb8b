"""Where a pod fits, and why not elsewhere: pure functions of a pod and a snapshot.

The real scheduler decides. It reports only counts, and only each node's first failure, so these
functions work out the rest. Property tests hold them to the scheduler's answers.
"""

from schedlab.explain.daemons import daemon_nodes
from schedlab.explain.explanation import Explanation
from schedlab.explain.filtering import could_preempt, fitting_nodes, unmodelled, verdicts
from schedlab.explain.verdict import Reason, Verdict, grouped, reason_lines

__all__ = [
    "Explanation",
    "Reason",
    "Verdict",
    "could_preempt",
    "daemon_nodes",
    "fitting_nodes",
    "grouped",
    "reason_lines",
    "unmodelled",
    "verdicts",
]
