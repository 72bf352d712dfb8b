"""Expectations that state a task's rule. Each fails with the simplest counterexample."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Self, TypeVar

from schedlab.explain.phrases import who
from schedlab.rules.devices import claim_entries, claim_name
from schedlab.rules.layout import HOSTNAME, ZONE
from schedlab.rules.objects import (
    Obj,
    dig,
    is_active,
    labels_of,
    name_of,
    namespace_of,
    template_pod,
    uid_of,
)
from schedlab.rules.selectors import selects
from schedlab.rules.snapshot import Snapshot, find
from schedlab.rules.taints import format_taint, tolerations_of
from schedlab.wording import counted, listed, with_article
from schedlab_grader.exercises.counterexamples import devices, layouts, neighbours, nodes, taints
from schedlab_grader.exercises.counterexamples.counterexample import Counterexample, PastTheBound
from schedlab_grader.exercises.counterexamples.labels import parse_selector, rule_text
from schedlab_grader.exercises.expect.what_if import wildcard_at_work
from schedlab_grader.exercises.scoring import Scorecard

T = TypeVar("T")
# With the bound on cases, this keeps any search to a few seconds.
MAX_CHARACTERS = 10_000
_RULE_FIELDS = ("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints")
_PLACES = {HOSTNAME: "node", ZONE: "zone"}


class RulesExpectation:
    """Expectations about a pod's spec, on the nodes of today and on any that may come."""

    def __init__(self, card: Scorecard, subject: Obj, now: Snapshot) -> None:
        self._card, self._now = card, now
        self._name, self._is_pod = name_of(subject), subject["kind"] == "Pod"
        self._all = [subject] if self._is_pod else now.pods_of(subject)
        self._pod = template_pod(subject)
        self.object = subject

    def fits_exactly(self, *selectors: str) -> Self:
        """The pod fits each open worker that one of the selectors picks, and no other node."""
        rules = [parse_selector(selector) for selector in selectors or [""]]
        places = "any worker, and no other node"
        if all(rules):
            places = f"exactly the workers with {', or with '.join(map(rule_text, rules))}"
        expected = f"{self._name} should fit {places}"
        search = partial(nodes.wrong_fit, self._pod, self._stage(), rules)
        return self._refute("fits-exactly", expected, search)

    def ranks(self, selector: str, *, above: str, all_else_equal: bool = False) -> Self:
        """Of the workers that it fits, its node affinity gives these more weight than those.

        With `all_else_equal`, only workers that are alike in their other labels are compared.
        """
        better, worse = parse_selector(selector), parse_selector(above)
        expected = (
            f"{self._name} should prefer a worker with {rule_text(better)} "
            f"to one with {rule_text(worse)}"
        )
        search = partial(nodes.wrong_rank, self._pod, self._stage(), better, worse, all_else_equal)
        return self._refute("ranks", expected, search)

    def gains(self, selector: str, *, over: str) -> list[int]:
        """Each weight by which one such worker can lead the other, all else equal, lowest first."""
        better, worse, stage = parse_selector(selector), parse_selector(over), self._stage()
        expected = f"The preferences of {self._name} should be short enough to compare"
        return self._search("gains", expected, lambda: nodes.gains(self._pod, stage, better, worse))

    def tolerates(self, *patterns: str) -> Self:
        """The pod tolerates every taint that is like `key`, `key=value`, `key:Effect` or `*`."""
        parsed = list(map(taints.parse_pattern, patterns))
        expected = f"{self._name} should tolerate {_taints_text(parsed)}"
        taint = self._search("tolerates", expected, lambda: taints.missing_taint(self._pod, parsed))
        found = f"it would not tolerate {format_taint(taint)}" if taint else ""
        self._card.require("tolerates", not taint, expected, found)
        return self

    def tolerates_only(self, *patterns: str, key: str = "") -> Self:
        """The pod tolerates no other taint; or, with `key`, no other that has this key."""
        parsed = list(map(taints.parse_pattern, patterns))
        expected = f"{self._name} should tolerate no taint"
        expected += f" with the key {key}" if key else ""
        expected += f" other than {listed(patterns)}" if patterns else ""
        taint = self._search(
            "tolerates-only", expected, lambda: taints.extra_taint(self._pod, parsed, key)
        )
        text = format_taint(taint) if taint else ""
        # Where the rule leaves the effect open, to leave it out is not the mistake.
        names_an_effect = any(pattern["effect"] for pattern in parsed)
        suspects = [
            t for t in tolerations_of(self._pod) if names_an_effect or t.get("operator") == "Exists"
        ]
        why = wildcard_at_work({"tolerations": suspects}, text) if taint else ""
        self._card.require("tolerates-only", not taint, expected, f"it would tolerate {text}", why)
        return self

    def keeps_apart(self, *, by: str) -> Self:
        """Two replicas never share a value of this node label. No other pod closes a node."""
        expected = f"The rule of {self._name} should allow exactly one replica in each {_place(by)}"
        search = partial(neighbours.not_apart, self.object, self._stage(), by)
        return self._refute("keeps-apart", expected, search)

    def prefers_apart(self, *, by: str) -> Self:
        """The pod's affinity rules score a place with no replica above a place that has one."""
        expected = f"{self._name} should prefer {with_article(_place(by))} that has no replica yet"
        search = partial(neighbours.not_preferring_apart, self.object, self._stage(), by)
        return self._refute("prefers-apart", expected, search)

    def stays_with(self, name: str, *, by: str) -> Self:
        """The pod fits just the workers that share this label's value with the pod `name`."""
        expected = f"{self._name} should fit the {_place(by)} that holds {name}, and no other"
        partner = self._now.pod(name, namespace_of(self.object))
        if partner is None:
            self._card.require("stays-with", False, expected, f"there is no pod called {name}")
        assert partner is not None
        search = partial(neighbours.not_beside, self._pod, self._stage(), partner, by)
        return self._refute("stays-with", expected, search)

    def spreads(
        self, *, by: str, up_to: int, given: Snapshot | None = None, supposing: str = ""
    ) -> Self:
        """However the scheduler places `up_to` replicas, no two places differ by more than one."""
        start = f"{supposing}, the" if supposing else "The"
        places = "workers" if by == HOSTNAME else f"{_place(by)}s"
        expected = f"{start} pods of {self._name} should all run, and be even across the {places}"
        search = partial(layouts.uneven, self.object, self._stage(given), by, up_to)
        return self._refute("spreads", expected, search)

    def scales_to(self, replicas: int) -> Self:
        """However the scheduler places this many replicas, none has to wait."""
        expected = f"{self._name} should be able to grow to {replicas} replicas"
        search = partial(layouts.stuck, self.object, self._stage(), replicas)
        return self._refute("scales-to", expected, search)

    def selected_by(self, selector: Obj | None, *, of: str) -> Self:
        """The label selector picks its pods, after a rollout too, and none of another app's."""
        pod = neighbours.replica_of(self.object)
        own_labels = listed(f"{key}={value}" for key, value in labels_of(self._pod).items())
        self._card.require(
            "selects-own",
            all(selects(selector, labels_of(own)) for own in (pod, *self._all)),
            f"{of} should select the pods of {self._name}",
            "its selector does not match the labels of their template",
            f"A selector looks only at the labels of the pods, which are {own_labels}.",
        )
        expected = f"{of} should select no other pod"
        for other in self._stage().pods:
            if namespace_of(other) == namespace_of(pod) and selects(selector, labels_of(other)):
                self._card.require(
                    "selects-only-own", False, expected, f"it selects {who(other)} too"
                )
        strangers = neighbours.strangers(pod, [selector])
        stranger = self._search(
            "selects-only-own", expected, lambda: next(strangers, None), also=selector
        )
        found = f"it would select any pod that has {stranger[1]}" if stranger else ""
        self._card.require("selects-only-own", not stranger, expected, found)
        return self

    def gets_devices(self, of: str, *choices: str, count: int = 1, described: str = "") -> Self:
        """Each pod claims `count` devices of this class, and one of its containers uses them.

        It would take just those that pass a CEL expression in `choices`, and in that order.
        """
        wanted = f"{counted(count, 'device')} of the class {of} {described}".strip()
        expected, now = f"{self._name} should claim {wanted}", self._now
        containers = self._pod["spec"]["containers"]
        used = {u["name"] for c in containers for u in dig(c, "resources", "claims", default=[])}
        for pod in (self._pod, *filter(is_active, self._all)):
            specs, home = [], namespace_of(pod)
            for entry in claim_entries(pod):
                name, source = claim_name(entry, pod), entry.get("resourceClaimTemplateName")
                template = dig(find(now.resourceclaimtemplates, source or "", home), "spec")
                claim = find(now.resourceclaims, name, home) if name else template
                lack = f"ResourceClaim {name}" if name else f"ResourceClaimTemplate {source}"
                self._card.require("has-claim", claim, expected, f"there is no {lack}")
                specs.append(dig(claim, "spec"))
            search = partial(devices.wrong_devices, specs, now, of, choices or ["true"], count)
            found = self._search("gets-devices", expected, search) if specs else "it has no claim"
            why = (
                "" if pod is self._pod else f"{name_of(pod)} has an older claim. Replace that pod."
            )
            self._card.require("gets-devices", not found, expected, found, why)
        unused = [one["name"] for one in claim_entries(self._pod) if one["name"] not in used]
        expected = f"A container of {self._name} should use its claim"
        found = f"none lists {listed(unused)} under resources.claims"
        self._card.require("uses-claim", not unused, expected, found)
        return self

    def _stage(self, given: Snapshot | None = None, as_extra: bool = False) -> Snapshot:
        """The cluster without its own pods, unless a new one comes `as_extra` beside them."""
        stage, own = given or self._now, set(map(uid_of, self._all))
        others = [pod for pod in stage.pods if uid_of(pod) not in own]
        return stage if as_extra else replace(stage, pods=others)

    def _search(self, kind: str, expected: str, search: Callable[[], T], also: object = None) -> T:
        """Run a search for a counterexample. `also` is a student's rule from outside the spec."""
        if dig(self.object, "spec", "paused"):
            why = "A paused Deployment does not make pods from its new template."
            self._card.require(kind, False, expected, "its rollout is paused", why)
        rules = [also, *(self._pod["spec"].get(field) for field in _RULE_FIELDS)]
        try:
            if len(json.dumps(rules)) > MAX_CHARACTERS:
                raise PastTheBound(f"its rules are over {MAX_CHARACTERS} characters long")
            return search()
        except PastTheBound as bound:
            why = "That is more than the check will compare. The task needs only a few short rules."
            self._card.require(kind, False, expected, str(bound), why)
            raise

    def _refute(
        self, kind: str, expected: str, search: Callable[[], Counterexample | None]
    ) -> Self:
        if self._card.ignores_failures:
            return self  # A search can take seconds.
        if example := self._search(kind, expected, search):
            self._card.require(kind, False, expected, example.found, example.why)
        self._card.require(kind, True, expected, "")
        return self


def _place(key: str) -> str:
    return _PLACES.get(key, key)


def _taints_text(patterns: list[Obj]) -> str:
    def text(pattern: Obj) -> str:
        noun = f"{pattern['effect']} taint".strip()
        value = f"={pattern['value']}" if pattern["operator"] == "Equal" else ""
        return f"any {noun} {pattern['key']}{value}".strip()

    return listed(map(text, patterns))
