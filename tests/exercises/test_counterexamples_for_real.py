"""A counterexample that the search reports must behave so on the real scheduler.

SCHEDLAB_PROPERTY_CASES sets the number of answers, and SCHEDLAB_PROPERTY_SEED picks other ones.
"""

import json
import os
from collections import Counter
from itertools import cycle, islice

from schedlab.backends.scheduler_log import read_log
from schedlab.explain.scores import read_scores
from schedlab.rules.layout import ZONE
from schedlab.rules.objects import name_of, node_of
from schedlab_grader.exercises.counterexamples import taints
from schedlab_grader.exercises.counterexamples.counterexample import Counterexample, with_nodes
from tests.exercises.near_answers import RULES, near_answer
from tests.explain.builders import pod
from tests.explain.dice import Dice
from tests.explain.rig import NODES, rigged

CASES = int(os.environ.get("SCHEDLAB_PROPERTY_CASES", "66"))
SEED = os.environ.get("SCHEDLAB_PROPERTY_SEED", "1")
PLUGINS = {"prefers": "NodeAffinity", "apart if possible": "InterPodAffinity"}


def taint_counterexample(dice, snapshot):
    """A taint that random tolerations miss or let through, put on node01."""
    parts = {"key": ["spray", "net"], "value": ["mortein", "fog"], "effect": ["NoSchedule"]}
    tolerations = [dice.picks(parts, 0.7) for _ in range(dice.randint(1, 2))]
    for one in tolerations:
        if "key" not in one or dice.chance(0.3):
            one |= {"operator": "Exists", "value": ""}
    answer, rule = pod(tolerations=tolerations), [taints.parse_pattern("spray=mortein")]
    extra = taints.extra_taint(answer, rule)
    taint = extra or taints.missing_taint(answer, rule)
    if taint is None:
        return None
    tainted = snapshot.node("node01") | {"spec": {"taints": [taint]}}
    return Counterexample(
        str(taint), answer, with_nodes(snapshot, [tainted]), "node01", bool(extra)
    )


def test_every_counterexample_is_real(cluster):
    asked, tally = [], Counter()
    with rigged(cluster) as rig:
        cluster.label(["node01", "node02", "spare1"], f"{ZONE}=east")
        cluster.label(["node03", "spare2"], f"{ZONE}=west")
        snapshot = cluster.snapshot()
        for number, name in enumerate(islice(cycle([*RULES, "tolerates"]), CASES)):
            dice = Dice(f"{SEED}/{number}")
            if name == "tolerates":
                example = taint_counterexample(dice, snapshot)
            else:
                example = RULES[name].search(near_answer(RULES[name], dice), snapshot)
            # A node with a name that only the answer mentions is not one that the rig has.
            if not example or set(map(name_of, example.cluster.nodes)) != set(NODES):
                continue
            # A student's answer that Kubernetes refuses, such as maxSkew 0, never meets a check.
            if rig.is_valid(example.pod):
                rig.become(example.cluster)
                asked.append((name, example, rig.ask(example.pod)))
        log = read_log(cluster.connection.home, cluster.connection.api)
    for name, example, live in asked:
        case = f"{name}: {example.found}\n{json.dumps(example.pod)}"
        scores = read_scores(live, log) or {}
        assert (example.node in (scores or [node_of(live)])) == example.fits, case
        if example.rival:
            own, rival = (scores[n].get(PLUGINS[name], 0) for n in (example.node, example.rival))
            assert own >= rival, case
        tally[name, example.fits] += 1
    print(len(asked), dict(tally))
    assert {name for name, _ in tally} == {*RULES, "tolerates"}
    assert {fits for _, fits in tally} == {True, False}
