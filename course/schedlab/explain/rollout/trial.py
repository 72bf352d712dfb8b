"""Plays a plan through in every order, and looks for a moment at which nothing can move."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from schedlab.explain.admission import refusal, selector_of, with_spec
from schedlab.explain.attempt import SchedulingAttempt
from schedlab.explain.filtering import fitting_among
from schedlab.explain.plugins.dynamic_resources import with_devices_held
from schedlab.explain.plugins.volume_binding import with_volumes_bound
from schedlab.explain.rollout.plan import Plan
from schedlab.rules.census import Placed, repelling_terms
from schedlab.rules.kubelet import os_mismatches
from schedlab.rules.objects import Obj, controller_of, labels_of, name_of, node_of, uid_of
from schedlab.rules.selectors import selects
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import seconds_until_eviction
from schedlab.rules.volumes import claim_names

# Once one order has been played through, a trial stops at this much work.
_ENOUGH = 20_000
# What a moment costs beside its nodes and pods.
_OVERHEAD = 20


@dataclass
class Budget:
    """The work that all the trials for one explanation may do, in nodes and pods looked at."""

    left: int = 100_000
    was_short: bool = False


@dataclass(frozen=True)
class Moment:
    """A plan, part of the way through."""

    plan: Plan
    snapshot: Snapshot
    # The old pods that are left, each with its node if it has one.
    old: tuple[Placed, ...]
    placed: tuple[Placed, ...] = ()

    @classmethod
    def start_of(cls, plan: Plan) -> "Moment":
        return cls(plan, plan.snapshot, tuple((pod, node_of(pod)) for pod in plan.old))

    def result(self) -> Snapshot:
        """Return the cluster at this moment. Once all new pods run, the last old ones go."""
        left = set() if self.has_ended else {id(pod) for pod, _ in self.old}
        gone = [pod for pod in (*self.plan.gone, *self.plan.old) if id(pod) not in left]
        rest = self.snapshot.without(gone)
        placed = [with_spec(pod, nodeName=node) for pod, node in self.placed]
        return rest.changed(pods=rest.pods + placed)

    @property
    def has_ended(self) -> bool:
        return len(self.placed) == len(self.plan.new)

    @property
    def running(self) -> int:
        return self.plan.staying + len(self.placed)

    @cached_property
    def attempt(self) -> SchedulingAttempt:
        """The attempt to place the next new pod."""
        return self._attempt(self.plan.new[len(self.placed)])

    @cached_property
    def refusal(self) -> str:
        """Why the API server would not even create the next pod."""
        attempt = self.attempt
        if uid_of(attempt.pod):
            return ""
        gone = set(map(id, attempt.gone))
        others = (pod for pod in self.snapshot.pods if id(pod) not in gone)
        return refusal(attempt.pod, self.snapshot, chain(others, (pod for pod, _ in self.placed)))

    @cached_property
    def traps(self) -> list[Obj]:
        """Nodes that the scheduler may choose, and that would then evict or reject the pod."""
        pod = self.attempt.pod
        hostile = [
            node
            for node in self.snapshot.nodes
            if seconds_until_eviction(pod, node) is not None or os_mismatches(pod, node)
        ]
        return list(fitting_among(hostile, self.attempt)) if hostile else []

    @cached_property
    def is_overlooked(self) -> bool:
        """Whether the next pod waits for old ones whose leaving would not wake the scheduler.

        Kubernetes 1.34 then tries again only after five minutes. It does so at once only if the
        waiting pod's own anti-affinity matches the pod that left.
        """
        pod = self.plan.new[len(self.placed)]
        old = {_likeness(entry)[1]: entry[0] for entry in self.old if entry[1]}.values()
        if self.plan.is_ordered or not any(_repels(o, pod) and not _repels(pod, o) for o in old):
            return False
        return not any(fitting_among(self.snapshot.nodes, self.attempt))

    def successors(self) -> Iterator["Moment"]:
        if self.is_overlooked:
            return
        plan, total = self.plan, len(self.placed) + len(self.old)
        pending = [entry for entry in self.old if not entry[1]]
        if total > plan.fewest:
            choices = self.old[:1] if plan.is_ordered else pending or self.old
            for entry in {_likeness(entry): entry for entry in choices}.values():
                yield replace(self, old=self._old_without(entry))
        if (plan.most is None or total < plan.most) and not self.refusal and not self.traps:
            # The emptiest first, so that the first order to end is a likely one.
            load = Counter(node for _, node in self.placed)
            allowed = (node for node in self.snapshot.nodes if name_of(node) not in plan.avoided)
            nodes = sorted(allowed, key=lambda node: load[name_of(node)])
            for node in fitting_among(nodes, self.attempt):
                placed = (*self.placed, (self.attempt.pod, name_of(node)))
                bound = with_volumes_bound(self.attempt, node)
                after = with_devices_held(self.attempt, node, bound)
                yield replace(self, snapshot=after, placed=placed)
        # An old pod that was Pending may take the room first.
        for entry in {_likeness(entry): entry for entry in pending}.values():
            for node in fitting_among(self.snapshot.nodes, self._attempt(entry[0])):
                yield replace(self, old=(*self._old_without(entry), (entry[0], name_of(node))))

    def key(self) -> Hashable:
        nodes = [node for _, node in self.placed]
        are_alike = not claim_names(self.plan.new[0])
        return tuple(sorted(nodes) if are_alike else nodes), tuple(sorted(map(_likeness, self.old)))

    def _old_without(self, entry: Placed) -> tuple[Placed, ...]:
        return tuple(other for other in self.old if other is not entry)

    def _attempt(self, pod: Obj) -> SchedulingAttempt:
        left = {id(old) for old, _ in self.old}
        gone = [*self.plan.gone, *(old for old in self.plan.old if id(old) not in left)]
        late = [(old, node) for old, node in self.old if node and not node_of(old)]
        return SchedulingAttempt(pod, self.snapshot, (*self.placed, *late), tuple(gone))


@dataclass(frozen=True)
class Outcome:
    """An example of each ending that was found. With neither, the plan was too large to try."""

    stuck: Moment | None = None
    ended: Moment | None = None

    @property
    def always_ends(self) -> bool:
        return self.ended is not None and self.stuck is None


def cost_of(plan: Plan) -> int:
    """Return the work of running the filters once, in a Budget's units."""
    return len(plan.snapshot.nodes) + plan.wanted + len(plan.old) + _OVERHEAD


def try_plan(plan: Plan, budget: Budget, *, find_both: bool = False) -> Outcome:
    """Search the plan's orders until one gets stuck, or with `find_both` until one ends too."""
    cost = cost_of(plan)
    outcome = Outcome()
    seen: set[Hashable] = set()
    # A plan that is too long to play through may still be stuck from the start.
    is_too_long = cost * (len(plan.new) + len(plan.old)) > budget.left
    stack: list[Iterator[Moment]] = [iter([Moment.start_of(plan)])]
    while stack and not (outcome.stuck and (outcome.ended or not find_both)):
        if (moment := next(stack[-1], None)) is None:
            stack.pop()
        elif moment.has_ended:
            outcome = replace(outcome, ended=outcome.ended or moment)
        elif (key := moment.key()) not in seen:
            has_answer = outcome.ended or outcome.stuck
            if seen and (is_too_long or budget.left < 0):
                budget.was_short = True
                break
            if has_answer and len(seen) * cost > _ENOUGH:
                break
            seen.add(key)
            budget.left -= cost
            successors = moment.successors()
            if first := next(successors, None):
                stack.append(chain([first], successors))
            else:
                outcome = replace(outcome, stuck=outcome.stuck or moment)
    return outcome


def _likeness(entry: Placed) -> tuple[str, str]:
    """Return a key that is the same for old pods of one template on one node."""
    return entry[1], controller_of(entry[0]).get("uid", "")


def _repels(pod: Obj, other: Obj) -> bool:
    return any(selects(selector_of(term, pod), labels_of(other)) for term in repelling_terms(pod))
