"""Reads the scheduler's own message about a pod, to find where it and our verdicts differ."""

import re
from collections.abc import Iterable, Mapping
from enum import Enum

from schedlab.explain.attempt import scheduler_message
from schedlab.explain.verdict import Verdict
from schedlab.rules.objects import Obj, condition


class Category(Enum):
    """The headings in the list of what is stuck."""

    DEVICES = "Devices"
    ANTI_AFFINITY = "Anti-affinity"
    POD_AFFINITY = "Pod affinity"
    SPREAD = "Spread constraints"
    VOLUMES = "Volumes"
    NO_ROOM = "No room"
    HOST_PORTS = "Host ports"
    NODE_LABELS = "Node labels"
    TAINTS = "Taints"
    CORDONS = "Cordoned nodes"
    REFUSED = "Refused by the API server"
    TERMINATING = "Pods that do not go"
    EVICTED = "Evicted again and again"
    REJECTED = "Rejected by a kubelet"
    NO_NODE = "No such node"
    IGNORED = "Not seen by the scheduler"
    NOMINATED = "Waiting after a preemption"
    OLD_TEMPLATE = "An older template"
    BUDGETS = "Held on a cordoned node by a budget"
    OTHER = "Other causes"


# By words in the phrases of any version, latest filter first: the nodes that got furthest say most.
_PATTERNS = {
    Category.DEVICES: "resource ?claim|allocate all claims|device ?class",
    Category.ANTI_AFFINITY: "anti-affinity",
    Category.POD_AFFINITY: "pod affinity rules",
    Category.SPREAD: "topology spread",
    Category.VOLUMES: "volume|free storage|available disk",
    Category.NO_ROOM: "insufficient|too many pods",
    Category.HOST_PORTS: "free ports",
    Category.NODE_LABELS: "affinity|node selector|prefilter result",
    Category.TAINTS: "taint",
    Category.CORDONS: "were unschedulable",
}
_OF_THE_NODE = (Category.NODE_LABELS, Category.TAINTS, Category.CORDONS)
_COUNTS = re.compile(r"0/\d+ nodes are available: (.*?)(?:\.\s|\.?$|,? preemption:)", re.S)
_LONGEST_PHRASE = 200


def category_of(phrase: str) -> Category:
    found = (category for category, words in _PATTERNS.items() if re.search(words, phrase, re.I))
    return next(found, Category.OTHER)


def leading_category(phrases: Iterable[str]) -> Category:
    """Return the category that says most. A phrase that we do not know comes before all others."""
    order = [Category.OTHER, *_PATTERNS]
    return min(map(category_of, phrases), key=order.index, default=Category.OTHER)


def phrases_about(pod: Obj) -> list[str]:
    """Return the reasons with which a scheduler last refused the pod, each with its count."""
    message = scheduler_message(pod).strip()
    if condition(pod, "PodScheduled").get("reason") != "Unschedulable" or not message:
        return []
    counts = _COUNTS.match(message)
    phrases = re.split(r", (?=\d+ )", counts[1]) if counts else [message.partition("\n")[0]]
    return [phrase[:_LONGEST_PHRASE].rstrip(".") for phrase in phrases if phrase]


def unexplained(pod: Obj, verdicts: Mapping[str, Verdict]) -> list[str]:
    """Return the scheduler's phrases for which the verdicts find no like reason on any node."""
    fits = any(verdict.fits for verdict in verdicts.values())
    known = {
        _likeness(reason.scheduler_says)
        for verdict in verdicts.values()
        for reason in verdict.reasons
        # It gives only a node's first objection. Any other must be to a node that we think fits.
        if not fits or reason.plugin == verdict.reasons[0].plugin
    }
    phrases = phrases_about(pod)
    unseen = [phrase for phrase in phrases if _likeness(phrase) not in known]
    if fits or unseen == phrases:
        return unseen
    # We agree on the rest, so a node that has since changed or gone is no difference.
    return [phrase for phrase in unseen if category_of(phrase) not in _OF_THE_NODE]


def _likeness(phrase: str) -> object:
    """Wording changes between versions, so phrases are compared by category and resource."""
    category = category_of(phrase)
    is_exact = category in (Category.NO_ROOM, Category.OTHER)
    return phrase.lstrip("0123456789 ") if is_exact else category
