"""A pod that no longer exists, from the events that it left behind."""

import re

from schedlab.explain.explanation import Explanation
from schedlab.explain.stories.evidence import Evidence
from schedlab.rules.kubelet import PREEMPTING
from schedlab.rules.objects import Obj, dig, name_of, uid_of
from schedlab.rules.taints import format_taint, taints_of
from schedlab.wording import listed

_PREEMPTED = re.compile(r"Preempted by (?:pod )?(\S+) on node (\S+)")
_ASSIGNED = re.compile(r"Successfully assigned \S+ to (\S+)")
_REJECTIONS = (
    "TaintToleration",
    "NodeAffinity",
    "NodePorts",
    "OutOf",
    "PodOS",
    "UnexpectedAdmissionError",
)


def explain_gone(name: str, namespace: str, evidence: Evidence) -> Explanation | None:
    """Explain a deleted pod from its events, or return None if it left none."""
    events = _last_pods_events(name, namespace, evidence.events())
    if not events:
        return None
    cause, notes = _cause(events, evidence)
    notes += [f"Event {event.get('reason')}: {event.get('message')}" for event in events[-5:]]
    return Explanation(headline=f"{name} is gone: {cause}", notes=notes)


def victims_of(pod: Obj, events: list[Obj]) -> list[str]:
    """Return the names of the pods that this pod preempted."""
    matches = ((event, _PREEMPTED.match(event.get("message", ""))) for event in events)
    return sorted(
        {event["involvedObject"]["name"] for event, by in matches if by and by[1] == uid_of(pod)}
    )


def _last_pods_events(name: str, namespace: str, events: list[Obj]) -> list[Obj]:
    """Return the events of the last pod to bear the name, oldest first."""

    def subject(event: Obj, field: str) -> str:
        return str(dig(event, "involvedObject", field, default=""))

    about = [
        event
        for event in events
        if [subject(event, f) for f in ("kind", "namespace", "name")] == ["Pod", namespace, name]
    ]
    # Event times are too coarse to sort by.
    about.sort(key=lambda event: int(dig(event, "metadata", "resourceVersion", default=0)))
    uids = [subject(event, "uid") for event in about]
    births = list(dict.fromkeys(filter(None, uids)))
    if len(births) < 2:
        return about
    # The taint controller's events carry no uid.
    since = about[uids.index(births[-1]) :]
    return [event for event in since if subject(event, "uid") in ("", births[-1])]


def _cause(events: list[Obj], evidence: Evidence) -> tuple[str, list[str]]:
    node = _node(events)
    for event in events:
        if preempted := _PREEMPTED.match(event.get("message", "")):
            uid, node = preempted.groups()
            names = (name_of(pod) for pod in evidence.snapshot.pods if uid_of(pod) == uid)
            winner = next(names, "another pod")
            note = f"The scheduler needed the room, and {winner} had the higher priority."
            return f"{winner} preempted it on {node}.", [note]
        if event.get("reason") == PREEMPTING:
            return f"the kubelet on {node} stopped it for a critical pod, and it was deleted.", []
        if event.get("reason", "").startswith(_REJECTIONS):
            cause = f"the kubelet{f' on {node}' if node else ''} rejected it, and it was deleted."
            return cause, _taint_notes(node, evidence) if event["reason"] == _REJECTIONS[0] else []
    by_taint = [event for event in events if event.get("reason") == "TaintManagerEviction"]
    if by_taint and by_taint[-1].get("message", "").startswith("Marking for deletion"):
        cause = f"a NoExecute taint evicted it{f' from {node}' if node else ''}."
        return cause, _taint_notes(node, evidence)
    if node:
        return f"it was deleted from {node}, or a drain evicted it. Events do not say which.", []
    return "it was deleted before it got a node.", []


def _node(events: list[Obj]) -> str:
    for event in events:
        if assigned := _ASSIGNED.match(event.get("message", "")):
            return assigned[1]
        if dig(event, "source", "component") == "kubelet":
            return str(dig(event, "source", "host", default=""))
    return ""


def _taint_notes(node: str, evidence: Evidence) -> list[str]:
    taints = taints_of(evidence.snapshot.node(node) or {})
    evicting = [format_taint(taint) for taint in taints if taint["effect"] == "NoExecute"]
    notes = [f"{node} now has {listed(evicting)}."] if evicting else []
    return [*notes, "NoExecute deletes each pod that does not tolerate it, or whose time is up."]
