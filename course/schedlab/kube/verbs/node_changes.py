"""Changes to nodes: taints, labels, cordons, GPUs and silence."""

import json
from collections.abc import Iterable, Mapping
from functools import partial

from schedlab.api import Api, paths
from schedlab.errors import InputError
from schedlab.kube.verbs.syntax import parse_taint
from schedlab.rules.layout import CONTROL_PLANE, GPU, SILENT
from schedlab.rules.objects import Obj, is_cordoned, labels_of, name_of
from schedlab.rules.taints import format_taint, taints_of
from schedlab.wording import FEW_NODES, did_you_mean, listed_nodes, natural

Nodes = str | Iterable[str]


def resolve(api: Api, nodes: Nodes) -> list[Obj]:
    """The named nodes. One wrong name stops the whole command before it has changed anything."""
    known = {name_of(node): node for node in api.items(paths.NODES)}
    names = nodes.replace(",", " ").split() if isinstance(nodes, str) else list(nodes)
    names = [str(name).removeprefix("node/") for name in names]
    for name in names or [""]:
        if name not in known and len(parts := name.replace(",", " ").split()) > 1:
            raise InputError(
                f'"{name}" is one name. Give each its own quotes: {json.dumps(parts)}.'
            )
        if name not in known:
            guess = did_you_mean(name, sorted(known, key=lambda other: other[-1:] == name[-1:]))
            there_are = listed_nodes(known, "")
            raise InputError(f'There is no node "{name}".{guess} The nodes: {there_are}.')
    return [known[name] for name in dict.fromkeys(names)]


def _report(outcomes: Mapping[str, str]) -> list[str]:
    """kubectl's line for each node, or for many nodes a line for each outcome."""
    if len(outcomes) <= FEW_NODES:
        return [f"node/{name} {outcome}" for name, outcome in outcomes.items()]
    alike: dict[str, list[str]] = {}
    for name in sorted(outcomes, key=natural):
        alike.setdefault(outcomes[name], []).append(name)
    return [f"node/{listed_nodes(names, '')} {outcome}" for outcome, names in alike.items()]


def _with_taints(changes: list[str], overwrite: bool, node: Obj) -> Obj | None:
    taints = taints_of(node)
    for change in changes:
        pattern = parse_taint(change, removing=change.endswith("-"))
        matching = [taint for taint in taints if pattern.covers(taint)]
        others = [taint for taint in taints if taint not in matching]
        if change.endswith("-"):
            if not matching:
                has = ", ".join(map(format_taint, taints)) or "none"
                guess = did_you_mean(pattern.key, {t["key"] for t in taints} - {pattern.key})
                raise InputError(
                    f'{name_of(node)} has no taint "{change[:-1]}".{guess} Its taints: {has}.'
                )
            taints = others
        elif not matching or format_taint(matching[0]) != format_taint(pattern.as_taint()):
            if matching and not overwrite:
                raise InputError(
                    f"{name_of(node)} already has {format_taint(matching[0])}, with the same key "
                    "and effect. Pass overwrite=True to replace it."
                )
            taints = [*others, pattern.as_taint()]
    return None if taints == taints_of(node) else {"spec": {"taints": taints}}


def taint(api: Api, nodes: Nodes, changes: list[str], overwrite: bool) -> list[str]:
    """Add each taint, or remove it if it ends in a dash."""
    chosen, change = resolve(api, nodes), partial(_with_taints, changes, overwrite)
    for node in chosen:
        change(node)  # So that a mistake about one node leaves all of them alone.
    for node in chosen:
        # The patch replaces the whole list, which the node controller also edits.
        api.edit(paths.node(name_of(node)), change, node)
    verb = "untainted" if all(change.endswith("-") for change in changes) else "tainted"
    return _report({name_of(node): verb for node in chosen})


def label(api: Api, nodes: Nodes, labels: Mapping[str, str | None], overwrite: bool) -> list[str]:
    chosen = resolve(api, nodes)
    for node in chosen:
        has = labels_of(node)
        for key, value in labels.items():
            if not overwrite and value is not None and has.get(key, value) != value:
                raise InputError(
                    f"{name_of(node)} already has the label {key}={has[key]}. "
                    "Pass overwrite=True to change it."
                )
    lines, outcomes = [], {}
    for node in chosen:
        after = api.patch(paths.node(name_of(node)), {"metadata": {"labels": dict(labels)}})
        verb = "unlabeled" if set(labels.values()) == {None} else "labeled"
        missing = [key for key in labels if labels[key] is None and key not in labels_of(node)]
        lines += [f'label "{k}" not found.{did_you_mean(k, labels_of(node))}' for k in missing]
        outcomes[name_of(node)] = "not labeled" if labels_of(after) == labels_of(node) else verb
    return [*dict.fromkeys(lines), *_report(outcomes)]


def set_cordon(api: Api, nodes: Nodes, cordoned: bool) -> list[str]:
    verb, outcomes = "cordoned" if cordoned else "uncordoned", {}
    for node in resolve(api, nodes):
        api.patch(paths.node(name_of(node)), {"spec": {"unschedulable": cordoned or None}})
        outcomes[name_of(node)] = f"already {verb}" if is_cordoned(node) == cordoned else verb
    return _report(outcomes)


def set_gpus(api: Api, nodes: Nodes, count: int) -> list[str]:
    if not isinstance(count, int) or count < 0:
        raise InputError(f"The number of GPUs must be a whole number, 0 or more, not {count!r}.")
    chosen, gpus = resolve(api, nodes), {GPU: str(count) if count else None}
    for node in chosen:
        # A kubelet would copy capacity to allocatable itself, but only seconds later.
        status = {"status": {"capacity": gpus, "allocatable": gpus}}
        api.patch(f"{paths.node(name_of(node))}/status", status)
    return _report({name_of(node): f"has {count} {GPU}" for node in chosen})


def set_silence(api: Api, nodes: Nodes, silent: bool) -> list[str]:
    chosen = [name_of(node) for node in resolve(api, nodes)]
    if silent and CONTROL_PLANE in chosen:
        raise InputError(f"{CONTROL_PLANE} runs Kubernetes itself. Silence a worker instead.")
    for name in chosen:
        annotations = {SILENT: "true" if silent else None}
        api.patch(paths.node(name), {"metadata": {"annotations": annotations}})
    return _report(dict.fromkeys(chosen, "has gone silent" if silent else "is back"))
