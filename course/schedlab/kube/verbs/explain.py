"""`Cluster.explain`: finds what the target means, and gathers the evidence for its story."""

import re
from dataclasses import replace
from functools import cache

from schedlab.api import paths
from schedlab.backends.scheduler_log import read_log
from schedlab.explain import Explanation
from schedlab.explain.explanation import facts_only
from schedlab.explain.phrases import title_of
from schedlab.explain.stories import Evidence, explain_all, explain_file, explain_named
from schedlab.explain.stories.targets import explainable
from schedlab.kube.connection import Connection
from schedlab.kube.settle import settle
from schedlab.kube.snapshots import take_snapshot
from schedlab.kube.verbs.explain_file import try_file
from schedlab.manifests import Document
from schedlab.manifests.reader import SUFFIXES
from schedlab.manifests.unapplied import read_unapplied
from schedlab.rules.kinds import split_namespace
from schedlab.rules.objects import Obj, dig, namespace_of, uid_of

_REFERENCE = re.compile(r"[^\s:{]*")
# A pod made a moment ago has no story yet. A busy cluster is explained as it stands.
_SETTLE_SECONDS = 2
_NOT_THE_TASK = "This fix knows nothing of your task, which may want another node or forbid a step."


def explain(connection: Connection, target: object, namespace: str | None) -> Explanation:
    """Explain a name, `kind/name` or any manifest that `apply` takes. None means all."""
    if target is None:
        return _as_allowed(explain_all(_evidence(connection, namespace), namespace), connection)
    namespace = namespace or "default"
    if isinstance(target, str):
        reference, named = split_namespace(target)
        if _is_reference(reference):
            return _explain_reference(connection, reference, named or namespace)
    if live := _read_from_cluster(connection, target):
        return _explain_reference(connection, title_of(live), namespace_of(live))
    documents, skipped = read_unapplied(target)
    story = explain_documents(connection, documents, namespace)
    return replace(story, notes=story.notes + skipped)


def _is_reference(text: str) -> bool:
    return bool(_REFERENCE.fullmatch(text)) and not text.lower().endswith(SUFFIXES)


def _read_from_cluster(connection: Connection, target: object) -> Obj | None:
    """The live object, where `target` is a model or dict that the API server returned."""
    metadata = getattr(target, "metadata", None)
    uid = getattr(metadata, "uid", None) or dig(target, "metadata", "uid")
    if not uid:
        return None
    snapshot = take_snapshot(connection)
    return next((obj for obj in explainable(snapshot) if uid_of(obj) == uid), None)


def _explain_reference(connection: Connection, reference: str, namespace: str) -> Explanation:
    target = connection.kinds.for_reference(reference, namespace)
    kind = target.resource.kind if "/" in reference else None
    evidence = _evidence(connection, None if kind == "Node" else namespace)
    return _as_allowed(explain_named(target.name, kind, namespace, evidence), connection)


def _evidence(connection: Connection, namespace: str | None) -> Evidence:
    events = paths.within(paths.EVENTS, namespace) if namespace else paths.EVENTS
    return Evidence(
        settle(connection, _SETTLE_SECONDS).snapshot,
        events=cache(lambda: connection.api.items(events)),
        scheduler_log=cache(lambda: read_log(connection.home, connection.api)),
    )


def explain_documents(
    connection: Connection, documents: list[Document], namespace: str
) -> Explanation:
    snapshot = settle(connection, _SETTLE_SECONDS).snapshot
    tried = try_file(connection, documents, namespace, snapshot)
    story = explain_file(tried.objects, snapshot, namespace, tried.refused)
    return _as_allowed(replace(story, notes=story.notes + tried.notes), connection)


def _as_allowed(story: Explanation, connection: Connection) -> Explanation:
    if connection.home.exam_file.exists():
        return facts_only(story)
    if story.recipe and connection.home.scene_file.exists():
        return replace(
            story, recipe=replace(story.recipe, steps=[*story.recipe.steps, _NOT_THE_TASK])
        )
    return story
