"""The three things to ask of a dump: what is stuck, why one thing is, and what a file would do."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from schedlab.errors import InputError
from schedlab.explain.dumps.evidence import EVENTS, evidence_in, fetch_command
from schedlab.explain.explanation import Explanation
from schedlab.explain.stories import Evidence, explain_all, explain_file, explain_named
from schedlab.explain.stories.evidence import is_stand_in
from schedlab.manifests import Document
from schedlab.manifests.dumps import read_dump
from schedlab.rules.kinds import BY_WORD
from schedlab.rules.objects import name_of, namespace_of
from schedlab.rules.snapshot import FIELDS
from schedlab.wording import did_you_mean, some

_KINDS = {word: kind.name for word, kind in BY_WORD.items() if kind.name in FIELDS}
# Budgets bear on drains, and not on where a pod fits.
_UNUSED = {"poddisruptionbudgets"}
_ONE_NAMESPACE = (
    "The dump has the pods of only one namespace. Others take room too, so there may be less "
    "than this shows, also for a fix."
)


def explain_dump(dump: object, target: str | None, namespace: str | None) -> Explanation:
    with _reading():
        evidence = evidence_in(read_dump(dump))
        if not evidence.snapshot.pods and not evidence.snapshot.workloads:
            raise InputError(f"The dump has no pods. Add them: {fetch_command(_lacking(evidence))}")
        if target is None:
            return _with_advice(explain_all(evidence, namespace), evidence)
        kind, name = _parsed(target)
        namespace = namespace or _namespace_of(name, kind, evidence)
        return _with_advice(explain_named(name, kind, namespace, evidence), evidence)


def explain_file_on_dump(dump: object, documents: list[Document], namespace: str) -> Explanation:
    with _reading():
        evidence = evidence_in(read_dump(dump))
        objects, is_certain = [one.body for one in documents], not _has_one_namespace(evidence)
        story = explain_file(objects, evidence.snapshot, namespace, is_certain=is_certain)
    note = "No API server has validated the file, and that cluster's webhooks are not known."
    return _with_advice(replace(story, notes=[*story.notes, note]), evidence)


@contextmanager
def _reading() -> Iterator[None]:
    """Turn errors from a dump's malformed objects into an InputError, and pause the GC."""
    # Python would search millions of new dicts for cycles, over and over, and find none.
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        field = f" The field {error} is missing." if isinstance(error, KeyError) else ""
        raise InputError(
            f"An object is not as Kubernetes writes it.{field} The dump may have been edited or "
            "cut short. Make it again with kubectl get and -o json or -o yaml."
        ) from error
    finally:
        if was_enabled:
            gc.enable()


def _parsed(target: str) -> tuple[str | None, str]:
    word, _, name = str(target).strip().rpartition("/")
    word = word.lower().partition(".")[0]
    if word and word not in _KINDS:
        raise InputError(f'Cannot explain a "{word}".{did_you_mean(word, _KINDS)}')
    if not name:
        raise InputError('Give a name, such as "bee" or "deployment/web".')
    return _KINDS.get(word), name


def _namespace_of(name: str, kind: str | None, evidence: Evidence) -> str:
    """Return the namespace that holds this name, since a dump has no current namespace."""
    everything = evidence.snapshot.pods + evidence.snapshot.workloads
    found = {
        namespace_of(o) for o in everything if name_of(o) == name and kind in (None, o["kind"])
    }
    if len(found) > 1 and "default" not in found:
        raise InputError(f'There is a "{name}" in {some(sorted(found), 5)}. Give the namespace.')
    return found.pop() if len(found) == 1 else "default"


def _lacking(evidence: Evidence) -> list[str]:
    snapshot = evidence.snapshot
    fields = [field for field in FIELDS.values() if field not in _UNUSED]
    lacking = [field for field in fields if all(map(is_stand_in, getattr(snapshot, field)))]
    return lacking if evidence.events() else [*lacking, EVENTS]


def _has_one_namespace(evidence: Evidence) -> bool:
    namespaces = set(map(namespace_of, evidence.snapshot.pods))
    return len(namespaces) == 1 and namespaces != {"kube-system"}


def _with_advice(story: Explanation, evidence: Evidence) -> Explanation:
    """Add a note with the command that fetches what the dump lacks, if that could help."""
    lacking = _lacking(evidence)
    if _has_one_namespace(evidence):
        story = replace(story, notes=[*story.notes, _ONE_NAMESPACE], has_dump_gap=True)
        lacking.insert(0, "pods")
    # Any cluster has Namespaces, so a dump without them is not the whole of one.
    if not lacking or not (story.has_dump_gap or "namespaces" in lacking):
        return story
    note = "The dump lacks some kinds that may say more. Fetch them, and pass both files:"
    note += f"\n  {fetch_command(lacking)}"
    return replace(story, notes=[*story.notes, note])
