"""Random pods under random LimitRanges, quotas and RuntimeClasses, put to the real API server."""

import json
from collections import Counter

from schedlab.api import Refused, paths
from schedlab.explain.admission import admitted, refusal
from schedlab.rules.objects import dig
from schedlab.rules.requests import limits_of, requests_of
from schedlab.rules.taints import tolerations_of
from tests.explain.builders import container, limit_range, pod, thing
from tests.explain.dice import Dice
from tests.explain.storage import FIXTURES
from tests.explain.test_against_scheduler import CASES, SEED

PER_NAMESPACE = 30
SIZES = {"cpu": ["100m", "250m", "500m", "1", "2"], "memory": ["64Mi", "128Mi", "1G", "1Gi", "2Gi"]}


def ascending(dice, fields, odds):
    """Amounts for some of these fields, which never fall from one to the next."""
    chosen = {field: {} for field in fields}
    for resource, sizes in SIZES.items():
        picks = sorted(dice.choices(sizes, k=len(fields)), key=sizes.index)
        for field, size in zip(fields, picks, strict=True):
            if dice.chance(odds):
                chosen[field][resource] = size
    return {field: amounts for field, amounts in chosen.items() if amounts}


def house_rules(dice):
    limits = limit_range(**ascending(dice, ["min", "defaultRequest", "default", "max"], 0.3))
    if dice.chance(0.3):
        limits["spec"]["limits"].append({"type": "Pod", "max": {"cpu": "3"}})
    keys = {"pods": ["6"], "cpu": ["4"], "limits.cpu": ["8"], "requests.memory": ["5Gi"]}
    scopes = dice.optional(scopes=(0.4, lambda: [dice.choice(["NotBestEffort", "Terminating"])]))
    quota = thing(
        "ResourceQuota", "share", spec={"hard": {"pods": "9"} | dice.picks(keys, 0.3)} | scopes
    )
    return [limits, quota] if dice.chance(0.6) else [limits]


def random_pod(dice, name, namespace):
    def sized(name):
        return container(name, resources=ascending(dice, ["requests", "limits"], 0.4))

    def starter():
        return [sized("init") | dice.optional(restartPolicy=(0.5, lambda: "Always"))]

    spec = dice.optional(
        initContainers=(0.3, starter),
        runtimeClassName=(0.3, lambda: dice.choice(["heavy", "boxed", "boxed", "lost"])),
        nodeSelector=(0.2, lambda: {"box": dice.choice(["yes", "no"])}),
        activeDeadlineSeconds=(0.2, lambda: 600),
    )
    containers = [sized(f"c{number}") for number in range(dice.randint(1, 2))]
    # Gated, so that none is placed or fails while the quota counts it.
    return pod(
        name, namespace=namespace, containers=containers, schedulingGates=[{"name": "x"}], **spec
    )


def essentials(stored):
    tolerations = sorted(json.dumps(one, sort_keys=True) for one in tolerations_of(stored))
    return requests_of(stored), limits_of(stored), dig(stored, "spec", "nodeSelector"), tolerations


def test_the_explainer_admits_and_refuses_as_the_server_does(cluster):
    cluster.apply([one for one in FIXTURES if one["kind"] == "RuntimeClass"])
    api, tally = cluster.connection.api, Counter()
    for first in range(0, CASES, PER_NAMESPACE):
        dice, namespace = Dice(f"{SEED}/{first}"), f"team-{first}"
        cluster.apply([thing("Namespace", namespace), *house_rules(dice)], namespace=namespace)
        cluster.wait()
        snapshot = cluster.snapshot()
        for number in range(PER_NAMESPACE):
            manifest = random_pod(dice, f"p{number}", namespace)
            why = refusal(manifest, snapshot)
            case = f"{SEED}/{first}: {json.dumps(manifest)}"
            try:
                stored = api.post(paths.within(paths.PODS, namespace), manifest)
            except Refused as error:
                assert why, f"{case}\n{error}"
                tally[why.split()[1] if why.startswith("The ") else "missing"] += 1
                continue
            assert not why, case
            assert essentials(admitted(manifest, snapshot)) == essentials(stored), case
            snapshot = snapshot.changed(pods=[*snapshot.pods, stored])
            tally["admitted"] += 1
    print(tally)
    assert tally.keys() == {"admitted", "missing", "LimitRange", "ResourceQuota", "RuntimeClass"}
