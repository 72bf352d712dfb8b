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
    hosts = set(map(node_of, subject.pods))
    expected = f"{listed(rivals)} should score lower than where {name} runs"
    found = (
        f"{name} runs on {listed(sorted(hosts & set(rivals)))}" if hosts else f"{name} has no pods"
    )
    card.require("chosen", hosts and hosts.isdisjoint(rivals), expected, found, final=bool(hosts))
    for pod in subject.pods:
        scores, node = read_scores(pod, log), node_of(pod)
        if scores is None:
            found = "the scheduler did not place it" if node else "it has no node yet"
            card.require("chosen", False, expected, found, final=bool(node))
            continue
        totals = {
            one: sum(points for plugin, points in given.items() if plugin not in ignored)
            for one, given in scores.items()
        }
        for rival in rivals:
            if rival not in totals:
                found = f"{rival} got no score: it was ruled out, or no plugin scores"
            elif totals[rival] >= totals[node]:
                found = f"{rival} got {totals[rival]} and {node} got {totals[node]}"
                found += f", apart from {listed(ignored)}, whose points do not count here"
                if (tied := sum(scores[node].values())) == sum(scores[rival].values()):
                    found = f"{rival} and {node} both got {tied}, so luck decided"
            else:
                continue
            card.require("chosen", False, expected, found, final=True)
