"""Every way in which the scheduler could place a workload's replicas, whatever the scores say."""

from collections import Counter
from collections.abc import Iterator
from itertools import count, islice

from schedlab.explain import fitting_nodes, reason_lines, verdicts
from schedlab.rules.objects import Obj, dig, labels_of, name_of
from schedlab.rules.selectors import selects
from schedlab.rules.snapshot import Snapshot
from schedlab.wording import FEW_NODES, listed_nodes
from schedlab_grader.exercises.counterexamples.counterexample import (
    Counterexample,
    PastTheBound,
    placed,
    with_pods,
    workers_of,
)
from schedlab_grader.exercises.counterexamples.labels import MAX_CASES
from schedlab_grader.exercises.counterexamples.neighbours import domains, replica_of, strangers

# The node of each replica.
Layout = tuple[str, ...]


def stuck(subject: Obj, cluster: Snapshot, replicas: int) -> Counterexample | None:
    """Against "each of this many replicas finds a node"."""
    pod = replica_of(subject)
    for layout, imagined, able in _steps(pod, cluster, replicas):
        if not able:
            return _no_node(pod, imagined, layout)
    return None


def uneven(subject: Obj, cluster: Snapshot, key: str, replicas: int) -> Counterexample | None:
    """Against "up to this many replicas run on workers, no domain over one ahead of another"."""
    pod, domain = replica_of(subject), domains(cluster, key)
    stages, crowded = {"": cluster}, list(domain)[-1]
    selectors = [rule.get("labelSelector") for rule in _constraints(pod)]
    for stranger, labels in islice(strangers(pod, selectors), 1):
        crowd = [placed(stranger, f"stranger-{n}", crowded) for n in range(2)]
        stages[f"if {crowded} held two pods with {labels}, "] = with_pods(cluster, crowd)
    for supposing, stage in stages.items():
        why = "The labelSelector counts other pods too." if supposing else _weakness(pod, key)
        for layout, imagined, able in _steps(pod, stage, replicas):
            if not able:
                return _no_node(pod, imagined, layout, supposing)
            for node in able:
                if node not in domain:
                    found = f"{supposing}one could go to {node}"
                    return Counterexample(found, pod, imagined, node, True)
                tally = Counter(domain[name] for name in (*layout, node))
                counts = {place: tally[place] for place in domain.values()}
                if max(counts.values()) - min(counts.values()) > 1:
                    shown = _tally(counts)
                    found = (
                        f"{supposing}the first {tally.total()} pods could be placed with {shown}"
                    )
                    return Counterexample(found, pod, imagined, node, True, why=why)
    return None


def _tally(counts: dict[str, int]) -> str:
    if len(counts) <= FEW_NODES:
        return ", ".join(f"{number} in {place}" for place, number in counts.items())
    phrases = []
    for number in sorted(set(counts.values()), reverse=True):
        places = [place for place in counts if counts[place] == number]
        phrases.append(f"{number} in {'each of ' if places[1:] else ''}{listed_nodes(places)}")
    return "; ".join(phrases)


def _steps(
    pod: Obj, cluster: Snapshot, replicas: int
) -> Iterator[tuple[Layout, Snapshot, list[str]]]:
    """Each layout of fewer than `replicas` that can come about, and where the next could go."""
    layouts: set[Layout] = {()}
    tried = count(1)
    for _ in range(replicas):
        following: set[Layout] = set()
        for layout in sorted(layouts):
            if next(tried) > MAX_CASES:
                raise PastTheBound(f"its replicas can be placed in over {MAX_CASES} ways")
            pods = (placed(pod, f"replica-{n}", node) for n, node in enumerate(layout))
            imagined = with_pods(cluster, pods)
            able = fitting_nodes(pod, imagined)
            yield layout, imagined, able
            following |= {tuple(sorted((*layout, node))) for node in able}
        layouts = following


def _no_node(pod: Obj, cluster: Snapshot, layout: Layout, supposing: str = "") -> Counterexample:
    emptiest = min(map(name_of, workers_of(cluster)), key=layout.count)
    found = f"{supposing}replica {len(layout) + 1} would find no node"
    why = "\n".join(["In that imagined cluster:", *reason_lines(verdicts(pod, cluster))])
    return Counterexample(found, pod, cluster, emptiest, fits=False, why=why)


def _constraints(pod: Obj) -> list[Obj]:
    return list(dig(pod, "spec", "topologySpreadConstraints", default=[]))


def _weakness(pod: Obj, key: str) -> str:
    """What stands out in the pod's constraint on this key."""
    rules = [rule for rule in _constraints(pod) if rule["topologyKey"] == key]
    if not rules:
        return f"No constraint has the topologyKey {key}."
    if not any(selects(rule.get("labelSelector"), labels_of(pod)) for rule in rules):
        return "The labelSelector does not match these pods, so none of them is counted."
    if all(rule["whenUnsatisfiable"] == "ScheduleAnyway" for rule in rules):
        return "ScheduleAnyway is only a wish. Other scores can outweigh it."
    skew = min(rule["maxSkew"] for rule in rules)
    return f"maxSkew is {skew}, which allows that." if skew > 1 else ""
