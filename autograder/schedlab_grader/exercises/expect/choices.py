"""Whether pods are where they are on merit, by the scores that the scheduler really gave."""

from schedlab.explain.scores import read_scores, totals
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
        counted, whole = totals(scores, apart_from=ignored), totals(scores)
        for rival in rivals:
            if rival not in counted:
                found = f"{rival} got no score: it was ruled out, or no plugin scores"
            elif counted[rival] >= counted[node]:
                found = f"{rival} got {counted[rival]} and {node} got {counted[node]}"
                found += f", apart from {listed(ignored)}, whose points do not count here"
                if whole[node] == whole[rival]:
                    found = f"{rival} and {node} both got {whole[node]}, so luck decided"
            else:
                continue
            card.require("chosen", False, expected, found, final=True)
