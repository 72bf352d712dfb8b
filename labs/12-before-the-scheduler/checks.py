"""What the checks of this lab read from admission rules, pods and answers."""

import re

from schedlab.rules.layout import GPU
from schedlab.rules.objects import (
    Obj,
    dig,
    name_of,
)
from schedlab.rules.requests import amount, requests_of
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import tolerations_of
from schedlab_grader import Expect

NEW_PODS = "Admission changes a pod only when it is created. Restart the Deployment."
# One number in a LimitRange: what it applies to, its field, its resource, and its amount.
Rule = tuple[str, str, str, int]


def limit_rules(snapshot: Snapshot) -> dict[Rule, str]:
    """Return each number in the LimitRanges of the default namespace, with its text."""
    return {
        (limit["type"], field, resource, amount(resource, value)): f"{field} {resource}: {value}"
        for one in snapshot.limitranges
        if one["metadata"]["namespace"] == "default"
        for limit in one["spec"]["limits"] or []
        for field in sorted(limit.keys() - {"type"})
        for resource, value in limit[field].items()
    }


def expect_limit_rules(expect: Expect, *wanted: tuple[str, str, str]) -> None:
    """Expect the LimitRanges to have just these rules, each a field, a resource and a quantity."""
    rules = limit_rules(expect.now)
    found = "the namespace has no LimitRange with a number in it"
    expect.that(rules, "A LimitRange should give containers their defaults", found)
    for field, resource, quantity in wanted:
        is_there = rules.pop(("Container", field, resource, amount(resource, quantity)), "")
        others = [
            text for rule, text in rules.items() if rule[:3] == ("Container", field, resource)
        ]
        expected = f"The LimitRange should have {field} {resource}: {quantity}"
        expect.that(is_there, expected, f"it has {others[0]}" if others else "it has none")
    fields = {rule[1] for rule in rules}
    why = "The field default sets a limit. For a request alone, use defaultRequest."
    expect.that(
        not rules,
        "The LimitRange should do nothing else",
        f"it also has {', '.join(rules.values())}",
        why if "default" in fields else "",
    )


def expect_requests(expect: Expect, pods: list[Obj], resource: str, quantity: str) -> None:
    for pod in pods:
        asked = dig(pod["spec"]["containers"][0], "resources", "requests", resource, default="0")
        is_right = amount(resource, asked) == amount(resource, quantity)
        expected = f"Each pod should request {quantity} of {resource}"
        expect.that(is_right, expected, f"{name_of(pod)} requests {asked}", NEW_PODS)


def is_tolerating_as(pod: Obj, tolerations: list[Obj]) -> bool:
    """Return whether the pod has just these tolerations.

    Admission drops a toleration that a wider one covers, so only the widest must be there.
    """
    own = [t for t in tolerations_of(pod) if not t.get("key", "").startswith("node.kubernetes.io/")]
    return all(t in tolerations for t in own) and all(
        any(covers(wide, t) for wide in tolerations_of(pod)) for t in tolerations
    )


def covers(wide: Obj, narrow: Obj) -> bool:
    fields = ["key", "effect"]
    if wide.get("operator") != "Exists":
        fields.append("value")
    return all(wide.get(field) in (None, narrow.get(field)) for field in fields)


def roles(spec: Obj) -> dict[str, Obj]:
    """Return, by container name, the settings that the task forbids changing."""
    return {
        one["name"]: {
            "list": field,
            "GPUs": requests_of({"spec": {"containers": [one]}})[GPU],
            **{key: one.get(key) for key in ("restartPolicy", "image", "command", "args")},
        }
        for field in ("initContainers", "containers")
        for one in spec.get(field, [])
    }


def expect_names(expect: Expect, key: str, names: list[str], why: str) -> None:
    """Expect these names as the answer. Each may have a prefix, as in `shop/checkout`."""
    given = re.findall(r"[\w./-]+", str(expect.answers.get(key)))
    spelt = {text.rpartition("/")[2].casefold(): text for text in given}
    expect.answer(key, {spelt.get(name, name) for name in names}, why)
