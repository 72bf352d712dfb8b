"""Reads a KubeSchedulerConfiguration, and finds the line that the scheduler objects to."""

import ast
import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from schedlab.errors import InputError
from schedlab.manifests.document import Document, FieldPath, Problem, dotted, report, walk
from schedlab.manifests.reader import read_manifest
from schedlab.rules.objects import DEFAULT_SCHEDULER, Obj
from schedlab.rules.profiles import KIND
from schedlab.wording import closest, did_you_mean

MOST_PROFILES = 8
_SAYS = "The scheduler says: "
_MOST_BYTES = 64 * 1024
_PLUGINS = [
    "DefaultBinder",
    "DefaultPreemption",
    "DynamicResources",
    "ImageLocality",
    "InterPodAffinity",
    "NodeAffinity",
    "NodeName",
    "NodePorts",
    "NodeResourcesBalancedAllocation",
    "NodeResourcesFit",
    "NodeUnschedulable",
    "NodeVolumeLimits",
    "PodTopologySpread",
    "PrioritySort",
    "SchedulingGates",
    "TaintToleration",
    "VolumeBinding",
    "VolumeRestrictions",
    "VolumeZone",
    "*",
]
_OUTSIDE = {
    ("extenders",): "An extender is called over the network, so none may run here. Remove them.",
    ("clientConnection", "kubeconfig"): "A scheduler here serves only this cluster. Remove this.",
}
_NAMES = ("name", "schedulerName")
_PREAMBLE = re.compile(r"initializing profiles: creating profile for scheduler name ")


@lru_cache(maxsize=16)
def configuration_from(text: str) -> Document:
    return only_configuration(read_manifest(text.encode()))  # Bytes never name a file.


def only_configuration(documents: list[Document]) -> Document:
    if [one.body["kind"] for one in documents] != [KIND]:
        raise InputError(f"Give one {KIND}, and nothing else. It can hold several profiles.")
    return documents[0]


def profiles_in(document: Document) -> dict[str, Obj]:
    """Return the profiles by name. The rest of their shape is for the scheduler to judge."""
    profiles = document.body.get("profiles") or [{}]
    if not isinstance(profiles, list) or not all(isinstance(one, dict) for one in profiles):
        text = 'profiles is a list. Begin each one with "- schedulerName: NAME".'
    elif len(profiles) > MOST_PROFILES or len(json.dumps(document.body)) > _MOST_BYTES:
        text = f"A configuration may have {MOST_PROFILES} profiles and {_MOST_BYTES >> 10} KiB."
    else:
        return {
            str(one.get("schedulerName") or DEFAULT_SCHEDULER): _filled(one) for one in profiles
        }
    raise report([document.problem(("profiles",), text)], document.file)


def _filled(value: Any) -> Any:
    """Drop each null, since the scheduler lets one stand almost anywhere."""
    if isinstance(value, dict):
        return {key: _filled(one) for key, one in value.items() if one is not None}
    return [_filled(one) for one in value if one is not None] if isinstance(value, list) else value


def require_allowed(document: Document, taken: dict[str, str]) -> None:
    """Refuse what may not run beside the other schedulers. `taken` says who serves each name."""
    problems = [document.problem(at, why) for at, why in _OUTSIDE.items() if document.value_at(at)]
    for index, (name, profile) in enumerate(profiles_in(document).items()):
        if not profile.get("schedulerName"):
            text = 'Give each item under "profiles:" a name, as in "- schedulerName: packer".'
            problems.append(document.problem(("profiles", index), text))
        elif holder := (taken | {DEFAULT_SCHEDULER: "the cluster's own scheduler"}).get(name):
            text = f"{name} is served by {holder}. Give this profile another schedulerName."
            text += " Or delete that ConfigMap." * (name in taken)
            problems.append(document.problem(("profiles", index, "schedulerName"), text))
    if problems:
        raise report(problems, document.file)


def slips(document: Document) -> Iterator[Problem]:
    """Yield what the scheduler accepts in silence, though it does not do what it seems to."""
    for path, value in walk(document.body):
        match path:
            case (*_, "disabled" | "pluginConfig", int(), "name") if _is_unknown(value):
                text = f'No plugin is called "{value}", so this does nothing.'
                yield document.problem(path, text + did_you_mean(value, _PLUGINS))
            case (*_, "enabled", int(), "weight") if value == 0:
                text = 'A weight of 0 counts as 1. To turn a plugin off, list it under "disabled".'
                yield document.problem(path, text)


def _is_unknown(name: object) -> bool:
    return isinstance(name, str) and name not in ("", *_PLUGINS)


def reason_in(log: str) -> str:
    """Return why a scheduler stopped, from the lines that it logged."""
    if found := re.search(r'(?m)"command failed" err=(".*")$', log):
        reason = _PREAMBLE.sub("", ast.literal_eval(found[1]))  # Go quotes as Python does.
        return reason[1:-1] if reason.startswith("[") else reason
    crash = re.search(r"(?m)^panic: (.*)", log)
    return f"it crashed ({crash[1]}). Are some of a plugin's args missing?" if crash else "nothing"


def refusal(reason: str, document: Document) -> InputError:
    """Put the scheduler's reason at the field that has the most in common with its words."""
    first = re.split(r", (?=profiles\[|unknown field|scoringStrategy)", reason)[0]
    words = set(re.findall(r"[\w*-]+", first)) | set(re.findall(r'"([^"]*)"', first))

    def likeness(entry: tuple[FieldPath, object]) -> tuple[int, bool]:
        path, value = entry
        shared = sum(dotted(path[: n + 1]) in first or step in words for n, step in enumerate(path))
        # A message may name a profile or a plugin, in place of its position in a list.
        owners = [document.value_at((*path[:n], key)) for n in range(len(path)) for key in _NAMES]
        shared += sum(owner in words for owner in owners if isinstance(owner, str))
        return shared + 2 * (f'"{value}"' in first), path[-1] in words

    path, value = max(walk(document.body), key=likeness)
    meant = "does not exist" in first and closest(str(value), _PLUGINS)
    text = _SAYS + reason + (f'. Did you mean "{meant}"?' if meant else "")
    return report([document.problem(path, text)], document.file)


def reason_in_refusal(text: str) -> str:
    """Return the scheduler's own words from the text of a `refusal`, or "" if it has none."""
    return text.partition(_SAYS)[2].partition(". Did you mean")[0]
