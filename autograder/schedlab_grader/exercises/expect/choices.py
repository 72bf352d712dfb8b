"""Whether pods are where they are on merit, by the scores that the scheduler really gave."""

from schedlab.explain.scores import read_scores
from schedlab.rules.objects import name_of, node_of
from schedlab.wording import listed
from schedlab_grader.exercises.expect.pods import PodsExpectation
from schedlab_grader.exercises.scoring import Scorecard


def require_chosen(
    card: Scorecard, subject: PodsExpectation, rivals: list[str], ignored: list[str], log: str
) -> None:
    name = name_of(subject.object)
    card.require("chosen", subject.pods, f"{name} should have pods", "it has none")
    for pod in subject.pods:
        scores, node = read_scores(pod, log), node_of(pod)
        if scores is None:
            found = "a Binding did" if node else "it has none yet"
            expected = f"The scheduler should choose the node for {name}"
            card.require("chosen", False, expected, found, final=bool(node))
            continue
        totals = {
            one: sum(points for plugin, points in given.items() if plugin not in ignored)
            for one, given in scores.items()
        }
        for rival in rivals:
            expected = f"{rival} should lose to another node on points, for {name}"
            if rival == node:
                found = "it was chosen"
            elif rival not in totals:
                found = "it got no score: it was ruled out, or no plugin scores"
            elif totals[rival] >= totals[node]:
                found = f"it got {totals[rival]}, and {node} got {totals[node]}"
                is_tie = sum(scores[rival].values()) == sum(scores[node].values())
                found += ", so luck decided" if is_tie else f", without {listed(ignored)}"
            else:
                continue
            card.require("chosen", False, expected, found, final=True)
