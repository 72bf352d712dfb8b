"""Finds the object that a name means, and tells its story."""

from schedlab.errors import InputError
from schedlab.explain.explanation import Explanation
from schedlab.explain.phrases import title_of
from schedlab.explain.stories.drains import explain_budget, explain_node, with_budgets
from schedlab.explain.stories.evidence import Evidence
from schedlab.explain.stories.gone import explain_gone
from schedlab.explain.stories.pods import explain_pod
from schedlab.explain.stories.surprises import with_surprises
from schedlab.explain.stories.workloads import explain_workload
from schedlab.rules.objects import Obj, controller_of, name_of, namespace_of
from schedlab.rules.snapshot import PODS_AND_WORKLOADS, Snapshot
from schedlab.wording import did_you_mean, listed_nodes, with_article


def explainable(snapshot: Snapshot) -> list[Obj]:
    """Return all that has a story. A bare name means the first of that name."""
    return [*snapshot.pods, *snapshot.workloads, *snapshot.poddisruptionbudgets, *snapshot.nodes]


def explain_named(name: str, kind: str | None, namespace: str, evidence: Evidence) -> Explanation:
    """Explain the pod, workload, budget or node of this name. With no `kind`, it may be any."""
    if kind and kind not in ("Node", "PodDisruptionBudget", *PODS_AND_WORKLOADS):
        raise InputError(
            f"Cannot explain {with_article(kind)}. "
            'Name a pod, "deployment/web", "node/NAME" or "pdb/NAME".'
        )
    snapshot = evidence.snapshot
    candidates = [obj for obj in explainable(snapshot) if kind in (None, obj["kind"])]
    for obj in candidates:
        if name_of(obj) == name and (namespace_of(obj) == namespace or obj["kind"] == "Node"):
            return _story_of(obj, evidence)
    if kind == "Node":
        nodes = snapshot.nodes_by_name
        advice = did_you_mean(name, nodes) or f" There are: {listed_nodes(nodes)}."
        raise InputError(f'There is no node "{name}".{advice}')
    candidates = [obj for obj in candidates if obj["kind"] != "Node"]
    if kind in (None, "Pod") and (story := explain_gone(name, namespace, evidence)):
        return story
    where = " in the dump" if snapshot.is_partial else ""
    advice = _advice(name, namespace, candidates, snapshot)
    raise InputError(f'There is no {(kind or "pod").lower()} "{name}"{where}.{advice}')


def _story_of(obj: Obj, evidence: Evidence) -> Explanation:
    if obj["kind"] == "Node":
        return explain_node(obj, evidence)
    if obj["kind"] == "PodDisruptionBudget":
        return explain_budget(obj, evidence)
    if obj["kind"] == "Pod":
        story, pods = explain_pod(obj, evidence), [obj]
    else:
        story, pods = explain_workload(obj, evidence), evidence.snapshot.pods_of(obj)
    return with_budgets(with_surprises(story, obj, pods, evidence), pods, evidence.snapshot)


def _advice(name: str, namespace: str, candidates: list[Obj], snapshot: Snapshot) -> str:
    in_use = map(namespace_of, snapshot.pods + snapshot.workloads)
    namespaces = sorted({"default", *map(name_of, snapshot.namespaces), *in_use})
    if namespace not in namespaces:
        return f' There is no namespace "{namespace}".{did_you_mean(namespace, namespaces)}'
    for obj in explainable(snapshot):
        if name_of(obj) == name:
            if namespace_of(obj) == namespace or obj["kind"] == "Node":
                return f' Did you mean "{title_of(obj)}"?'
            return f' There is {title_of(obj)} in the namespace "{namespace_of(obj)}".'
    here = [obj for obj in candidates if namespace_of(obj) == namespace]
    if guess := did_you_mean(name, map(name_of, here)):
        return guess
    names = sorted(name_of(obj) for obj in here if not controller_of(obj))
    return f" There are: {', '.join(names[:10])}." if names else ""
