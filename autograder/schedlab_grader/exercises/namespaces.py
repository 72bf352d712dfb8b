"""An exercise that has a namespace of its own, as each task in the CKA exam has."""

import inspect
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, cast

from schedlab.kube.cluster import Cluster
from schedlab.rules.kinds import KINDS
from schedlab.rules.snapshot import Snapshot
from schedlab_grader.builders import manifest
from schedlab_grader.exercises.intent import Change, Key, differences, intent_of
from schedlab_grader.exercises.results import Finding


class _InNamespace:
    """A cluster, or a scene's recorder, whose verbs have another default namespace."""

    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self._cluster, self._namespace = cluster, namespace

    def __getattr__(self, name: str) -> Any:
        found, verb = getattr(self._cluster, name), getattr(Cluster, name, None)
        if inspect.isfunction(verb) and "namespace" in inspect.signature(verb).parameters:
            return partial(found, namespace=self._namespace)
        return found


def run_in(namespace: str, steps: Callable[[Cluster], None], cluster: Cluster) -> None:
    """Make the namespace if it is missing, and run a scene or a trial in it."""
    cluster.apply(manifest("Namespace", namespace))
    steps(cast(Cluster, _InNamespace(cluster, namespace)))


def misplaced(
    namespace: str, drawn: Collection[object], before: Snapshot, now: Snapshot
) -> list[Finding]:
    """Report each object of the task that was made in another namespace instead of this one."""
    scene, findings = intent_of(before), []
    changes = differences(scene, intent_of(now))
    for key, change in changes.items():
        if not isinstance(key, Key) or change is not Change.ADDED or key.kind not in KINDS:
            continue
        meant = key._replace(namespace=namespace)
        is_the_tasks = meant in scene.objects or key.name in drawn
        is_undone = changes.get(meant) in (None, Change.DELETED)
        if KINDS[key.kind].namespaced and is_the_tasks and is_undone:
            findings.append(
                Finding(
                    "namespace",
                    f"The {key.kind} {key.name} should be in the namespace {namespace}",
                    f"you made it in {key.namespace}",
                    f"Run `kubectl delete {key.kind.lower()}/{key.name} -n {key.namespace}`. Then "
                    f"do that step again, in the namespace {namespace}.",
                )
            )
    return findings
