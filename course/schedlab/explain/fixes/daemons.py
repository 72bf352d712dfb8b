"""A fix for a DaemonSet. It counts only if every node that then gets a pod has room for it."""

from schedlab.explain.admission import admitted
from schedlab.explain.attempt import without_pods_of
from schedlab.explain.caveats import is_checkable
from schedlab.explain.daemons import blocked_surges, daemon_pod, daemon_verdicts, is_rolling_out
from schedlab.explain.filtering import attempt_for, verdicts
from schedlab.explain.fixes.edit import changes_between, with_changes
from schedlab.explain.fixes.recipes import daemon_recipe
from schedlab.explain.fixes.search import (
    Fix,
    closed_control_plane,
    fixed_for,
    is_allowed,
    smallest_fix,
    unblocked,
)
from schedlab.explain.recipe import Recipe
from schedlab.explain.verdict import nodes_that_fit
from schedlab.rules.objects import Obj, template_pod
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import untolerated
from schedlab.rules.well_known import owned_taint
from schedlab.rules.workloads import with_template_spec

_MOST_ROUNDS = 8


def daemon_fix(daemonset: Obj, snapshot: Snapshot) -> Recipe | None:
    """Return what fixes the DaemonSet, if anything. Its selector is trusted, but a taint is not."""
    # The DaemonSet's own pods make way for their successors.
    before, snapshot = snapshot, without_pods_of(daemonset, snapshot)
    pod = admitted(daemon_pod(daemonset), snapshot)
    if not is_checkable(attempt_for(pod, snapshot)):
        return None
    closed = closed_control_plane(pod, snapshot)
    fix: Fix | None = unblocked(pod, snapshot)
    for _ in range(_MOST_ROUNDS):
        if fix is None or not is_allowed(fix, closed):
            return None
        wanted, troubled = _nodes(daemonset, pod, fix, closed)
        if troubled:
            fix = fixed_for(troubled[0], fix)
        elif wanted:
            is_rolling = fix.pod != pod or is_rolling_out(daemonset, before)
            crowded = fix.snapshot.changed(pods=before.pods)
            stops_surge = is_rolling and bool(blocked_surges(daemonset, fix.pod, wanted, crowded))
            if not fix.edits and not stops_surge:
                return None
            return daemon_recipe(daemonset, pod, fix, wanted, stops_surge=stops_surge)
        else:
            further = smallest_fix(fix.pod, fix.snapshot)
            fix = further and Fix(further.pod, further.snapshot, fix.edits + further.edits)
    return None


def _nodes(daemonset: Obj, pod: Obj, fix: Fix, closed: set[str]) -> tuple[list[str], list[str]]:
    """Return the nodes that get a pod, and those still to fix: the tainted, then the full."""
    changes = changes_between(pod["spec"], fix.pod["spec"])
    edited = with_template_spec(daemonset, with_changes(template_pod(daemonset)["spec"], changes))
    by_node, room = daemon_verdicts(edited, fix.snapshot), verdicts(fix.pod, fix.snapshot)
    wanted = nodes_that_fit(by_node)
    skipped = [
        node
        for node, verdict in by_node.items()
        if node not in closed and verdict.plugins == {"TaintToleration"}
        if not any(map(owned_taint, untolerated(fix.pod, fix.snapshot.nodes_by_name[node])))
    ]
    return wanted, skipped + [node for node in wanted if not room[node].fits]
