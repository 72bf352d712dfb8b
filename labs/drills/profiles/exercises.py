from typing import NamedTuple

from schedlab import Cluster
from schedlab.rules.layout import GPU, HOSTNAME
from schedlab.rules.objects import Obj, dig, name_of, node_of
from schedlab.rules.profiles import answer_to, arguments, uses
from schedlab_grader import Dice, Expect, Lab
from schedlab_grader.builders import expression, landing_on, manifest, node_term

lab = Lab(workers=6)

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
LABELS = {
    "disk": ["ssd", "nvme", "hdd", "tape"],
    "network": ["fast", "private", "slow", "public"],
    "cooling": ["air", "water", "oil", "passive"],
    "power": ["solar", "battery", "grid", "wind"],
    "site": ["north", "south", "east", "west"],
}
# The scores that a task may ask to turn off. Each of these plugins scores every pod of the scene.
SCORES = {
    "TaintToleration": "`PreferNoSchedule` taints",
    "NodeAffinity": "preferred node affinity",
    "PodTopologySpread": "how evenly replicas are spread",
    "ImageLocality": "the images that a worker already has",
}
FILTERS = [
    *("NodeUnschedulable", "NodeName", "TaintToleration", "NodeAffinity", "NodePorts"),
    *("NodeResourcesFit", "VolumeRestrictions", "NodeVolumeLimits", "VolumeBinding", "VolumeZone"),
    *("PodTopologySpread", "InterPodAffinity", "DynamicResources"),
]
OTHER_SCORES = [*SCORES, "InterPodAffinity", "NodeResourcesBalancedAllocation"]
SHARED = """\
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
"""
POOLED = f"""\
  pluginConfig:
  - name: NodeAffinity
    args:
      addedAffinity:
        {REQUIRED}:
          nodeSelectorTerms:
          - matchExpressions:
            - key: team
              operator: In
              values:
"""


def configuration(profiles: list[Obj]) -> Obj:
    version = "kubescheduler.config.k8s.io/v1"
    return {"apiVersion": version, "kind": "KubeSchedulerConfiguration", "profiles": profiles}


def pooled(name: str, terms: list[Obj]) -> Obj:
    added = {"addedAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}
    return {"schedulerName": name, "pluginConfig": [{"name": "NodeAffinity", "args": added}]}


def expect_only_schedulers(expect: Expect, *also: str) -> None:
    """Nothing was changed but the configurations of schedulers, and what `also` names."""
    expect.nodes().unchanged()
    both = [*expect.before.configurations, *expect.now.configurations]
    expect.others_unchanged(*(f"configmap/{name_of(one)}" for one in both), *also)


def served(expect: Expect, name: str) -> Obj:
    """Expect that a scheduler serves the profile, and return the profile."""
    said = [f"The ConfigMap {name_of(one)}: {answer_to(one)}" for one in expect.now.configurations]
    why = "\n".join(said) or "No ConfigMap holds a configuration."
    expected = f"A scheduler should serve the profile {name}"
    expect.that(name in expect.now.profiles, expected, "none does", why)
    return expect.now.profiles.get(name, {})


@lab.exercise(points=3)
class APoolForTheTeam:
    """A pool for the team"""

    level = 2
    lesson = "13-scoring-profiles#Rules for every pod of a profile"
    hints = [
        "Run `kubectl edit configmap {{ holder }} -n {{ namespace }}`. The other profile shows how "
        "`addedAffinity` is written.",
        "The expressions of one term must all hold, and one of the terms is enough. After the "
        "edit, run `kubectl rollout restart deployment {{ app }} -n {{ namespace }}`.",
    ]
    explanation = """
        A profile's `addedAffinity` holds for each pod that names the profile, and the pod's YAML
        does not show it. The scheduler reads it only when it places a pod. So the pods that were
        already running stayed outside the pool, until a restart made new ones.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.holder, self.app, self.profile, self.other_app, self.other = dice.names(5)
        self.replicas = dice.between(2, 3)
        self.key, key = dice.sample(LABELS, 2)
        values, count = dice.shuffled(LABELS[self.key]), dice.between(1, 2)
        named, (value, another) = sorted(values[:count]), dice.sample(LABELS[key], 2)
        self.words = " or ".join(f"`{one}`" for one in named)
        # By operator: its words, its selector, and the values that pass and fail. "" is no label.
        forms = {
            "In": (f"its label `{key}` is `{value}`", f"{key}={value}", [value], [another, ""]),
            "NotIn": (
                f"its label `{key}` is missing, or is anything but `{value}`",
                f"{key}!={value}",
                [another, ""],
                [value],
            ),
            "Exists": (f"it has a label `{key}`, with any value", key, [value, another], [""]),
            "DoesNotExist": (f"it has no label `{key}`", f"!{key}", [""], [value, another]),
        }
        operator = dice.choice(forms)
        self.second_words, selector, passing, failing = forms[operator]
        self.is_either = dice.choice([True, False])
        selectors = [f"{self.key} in ({','.join(named)})", selector]
        self.selectors = selectors if self.is_either else [",".join(selectors)]
        first = expression(self.key, "In", *named)
        second = expression(key, operator, *([value] if operator.endswith("In") else []))
        apart, together = [[first], [second]], [[first, second]]
        terms, mixed_up = (
            [{"matchExpressions": one} for one in groups]
            for groups in ((apart, together) if self.is_either else (together, apart))
        )

        # Whether each worker meets the first and the second condition. The last meets neither.
        rows = [(1, 1), (1, 1), (1, 0), (0, 1), (0, 0), (0, 0)]
        nodes = dice.shuffled(lab.workers)
        self.labels = {
            node: {
                self.key: dice.choice(named if one else [*values[count:], ""]),
                key: dice.choice(passing if two else failing),
                "team": "",
            }
            for node, (one, two) in zip(nodes, rows, strict=True)
        }
        for node in dice.sample(nodes, 2):
            self.labels[node]["team"] = self.other
        self.pool, self.outside = sorted(nodes[: 4 if self.is_either else 2]), nodes[-1]

        self.order = dice.shuffled([self.profile, self.other])
        self.theirs = pooled(self.other, [node_term("team", "In", self.other)])
        self.ours, self.mixed_up = pooled(self.profile, terms), pooled(self.profile, mixed_up)
        by_name = {self.profile: self.ours, self.other: self.theirs}
        self.configuration = configuration([by_name[name] for name in self.order])

    def scene(self, cluster: Cluster) -> None:
        for node in cluster.workers:
            if labels := {key: value for key, value in self.labels[node].items() if value}:
                cluster.label(node, labels)
        text = SHARED
        for name in self.order:
            text += f"- schedulerName: {name}\n"
            text += f"{POOLED}              - {name}\n" if name == self.other else ""
        cluster.apply(manifest("ConfigMap", self.holder, data={"config.yaml": text}))
        cluster.run(self.other_app, replicas=1, spec={"schedulerName": self.other})
        cluster.wait()
        with landing_on(cluster, self.outside):
            cluster.run(self.app, replicas=self.replicas, spec={"schedulerName": self.profile})

    def check(self, expect: Expect) -> None:
        expect_only_schedulers(expect, f"deployment/{self.app}")
        expect.deployment(self.other_app).undisturbed()
        app = expect.deployment(self.app).unchanged(exactly=True)
        served(expect, self.profile)
        expect.that(
            served(expect, self.other) == self.theirs,
            f"The profile {self.other} should be left alone",
            "it was changed",
            f"It had only an addedAffinity, which required team In [{self.other}].",
        )
        app.fits_exactly(*self.selectors)
        outside = sorted({node_of(pod) for pod in app.pods} - {"", *self.pool})
        restart = f"kubectl rollout restart deployment {self.app} -n {self.namespace}"
        expect.that(
            not outside,
            f"The pods of {self.app} should be in the pool",
            f"it still runs on {', '.join(outside)}",
            f"A placed pod never moves. For new pods, run `{restart}`.",
        )
        app.running(on=self.pool)


class Team(NamedTuple):
    """A Deployment, its profile, and the three workers that it may use."""

    app: str
    profile: str
    packs: bool
    replicas: int
    # The plugin that must not score.
    ignored: str
    # The worker that has GPUs in use, the pod that uses them, and the two workers that have none.
    busy: str
    user: str
    idle: list[str]

    @property
    def words(self) -> str:
        return SCORES[self.ignored]

    @property
    def wanted(self) -> list[str]:
        return [self.busy] if self.packs else self.idle

    @property
    def rivals(self) -> list[str]:
        return self.idle if self.packs else [self.busy]

    @property
    def solution(self) -> Obj:
        fit = {"name": "NodeResourcesFit"}
        score = {"disabled": [{"name": self.ignored}], "enabled": [fit | {"weight": 20}]}
        strategy = {
            "type": "MostAllocated" if self.packs else "LeastAllocated",
            "resources": [{"name": GPU, "weight": 1}],
        }
        return {
            "schedulerName": self.profile,
            "plugins": {"score": score},
            "pluginConfig": [fit | {"args": {"scoringStrategy": strategy}}],
        }


@lab.exercise(points=4)
class PackAndSpread:
    """Pack and spread"""

    level = 3
    lesson = "13-scoring-profiles#Packing what is scarce"
    hints = [
        "Under `pluginConfig`, give `NodeResourcesFit` a `scoringStrategy` with a `type` and "
        "`resources`. Turn the other plugin off under `plugins.score.disabled`.",
        "A soft taint, a preference and the default spread give the wrong workers up to 620 more "
        "points. GPUs give the right ones about 60 more. So raise the weight of `NodeResourcesFit` "
        "under `plugins.score.enabled`.",
    ]
    explanation = """
        A strategy changes one plugin of several, and that plugin has a weight of only 1. It
        decides once its lead, times its weight, is more than all the others give. A plugin that is
        disabled under `score` still filters. Under `multiPoint` its filter would go too.
    """

    def draw(self, dice: Dice) -> None:
        self.namespace = dice.namespace()
        self.holder, nodes = dice.name(), dice.shuffled(lab.workers)
        self.teams = []
        # The two share no worker, so it does not matter whose pods are placed first.
        for packs, (busy, *idle) in zip(
            dice.shuffled([True, False]), (nodes[:3], nodes[3:]), strict=True
        ):
            app, profile, user = dice.names(3)
            replicas, ignored = dice.choice([2, 3] if packs else [2, 4]), dice.choice(SCORES)
            team = Team(app, profile, packs, replicas, ignored, busy, user, sorted(idle))
            self.teams.append(team)
        self.packer, self.spreader = sorted(self.teams, key=lambda team: not team.packs)
        self.configuration = configuration([team.solution for team in self.teams])

    def scene(self, cluster: Cluster) -> None:
        cluster.set_gpus(cluster.workers, 8)
        for team in self.teams:
            cluster.label([team.busy, *team.idle], {"team": team.profile})
            cluster.run(team.user, gpus=5 if team.packs else 6, node_selector={HOSTNAME: team.busy})
            # Both of these pull the pods to the wrong workers.
            cluster.taint(team.wanted, "spot=yes:PreferNoSchedule")
            cluster.label(team.rivals, "disk=ssd")
        wish = {"weight": 50, "preference": node_term("disk", "In", "ssd")}
        for team in self.teams:
            cluster.run(
                team.app,
                replicas=team.replicas,
                gpus=1,
                node_selector={"team": team.profile},
                spec={
                    "schedulerName": team.profile,
                    "affinity": {"nodeAffinity": {PREFERRED: [wish]}},
                },
            )

    def check(self, expect: Expect) -> None:
        expect_only_schedulers(expect)
        for team in self.teams:
            with expect.part(2):
                # A lost filter comes first, since a kubelet may have rejected pods because of it.
                self.check_profile(expect, team)
                app = expect.deployment(team.app).undisturbed().running()
                expect.chosen(app, over=team.rivals, apart_from="NodeAffinity")
                self.check_scores(expect, team, app.pods)
                if not team.packs:
                    counts = [app.count_by(HOSTNAME)[node] for node in team.idle]
                    expected = f"{' and '.join(team.idle)} should get as many pods as each other"
                    found = f"they got {counts[0]} and {counts[1]}"
                    is_placed = all(map(node_of, app.pods))
                    expect.that(counts[0] == counts[1], expected, found, final=is_placed)

    def check_profile(self, expect: Expect, team: Team) -> None:
        profile = served(expect, team.profile)
        # On kind, points for CPU and memory depend on the machine. So they may not count at all.
        listed = dig(arguments(profile, "NodeResourcesFit"), "scoringStrategy", "resources")
        rated = [one["name"] for one in listed or []] or ["cpu", "memory"]
        expect.that(
            set(rated) == {GPU},
            f"{team.profile} should rate room by {GPU} alone",
            f"it counts {' and '.join(rated)}",
            "A scoringStrategy looks at the resources that it lists, or else at CPU and memory.",
        )
        off = [plugin for plugin in FILTERS if not uses(profile, "filter", plugin)]
        expect.that(
            not off,
            f"{team.profile} should keep every filter",
            f"it has lost {', '.join(off)}",
            "To turn off only a plugin's score, disable it under score.",
        )

    def check_scores(self, expect: Expect, team: Team, pods: list[Obj]) -> None:
        """Only the plugin that the task names was silent when the pods were placed."""
        profile = expect.now.profiles.get(team.profile, {})
        for pod in filter(node_of, pods):
            scored = expect.explain(name_of(pod)).scores[node_of(pod)]
            expected = f"{team.profile} should not score {team.words}".replace("`", "")
            found = f"{team.ignored} scored when the pods were placed"
            expect.that(team.ignored not in scored, expected, found, final=True)
            off = [plugin for plugin in SCORES if plugin not in {*scored, team.ignored}]
            expected = f"{team.profile} should keep every other score"
            found = f"{', '.join(off)} did not score when the pods were placed"
            expect.that(not off, expected, found, final=True)
        off = [
            one for one in OTHER_SCORES if one != team.ignored and not uses(profile, "score", one)
        ]
        expected = f"{team.profile} should keep every other score"
        expect.that(not off, expected, f"it has lost {', '.join(off)}")
