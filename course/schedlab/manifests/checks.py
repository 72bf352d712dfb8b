"""Mistakes in a manifest that need no cluster to find, and that the API server words badly."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any
from unicodedata import normalize

from schedlab.manifests.document import Document, FieldPath, Problem, dotted, shorten, walk
from schedlab.manifests.syntax import FRAGMENT
from schedlab.rules.kinds import API_VERSIONS, KINDS, kind_of
from schedlab.rules.profiles import API_VERSION, KIND
from schedlab.wording import closest

# Each field's parent, below the pod's spec.
_HOMES: dict[str, FieldPath] = {
    "affinity": (),
    "containers": (),
    "nodeName": (),
    "nodeSelector": (),
    "priorityClassName": (),
    "schedulerName": (),
    "schedulingGates": (),
    "tolerations": (),
    "topologySpreadConstraints": (),
    "nodeAffinity": ("affinity",),
    "podAffinity": ("affinity",),
    "podAntiAffinity": ("affinity",),
}
_TEXT_MAPS = ("labels", "annotations", "nodeSelector", "matchLabels")
_TEXT_PAIRS = ("tolerations", "taints", "env")
_EXPRESSIONS = ("matchExpressions", "matchFields")
_NO_HEAD = f'Begin with the lines "apiVersion: {API_VERSION}", "kind: {KIND}" and "profiles:".'
_NO_WILDCARD = (
    'A toleration has no "*". To match any effect, leave this line out. To match any key or '
    "value, leave it out and write operator: Exists."
)


def check(document: Document) -> list[Problem]:
    if document.body and document.body.keys() <= {"spec", "template", *_HOMES}:
        return [document.problem((next(iter(document.body)),), FRAGMENT)]
    is_scheduler = document.body.keys() & {"profiles", "pluginConfig", "plugins"}
    if is_scheduler and "apiVersion" not in document.body:
        return [document.problem((), _NO_HEAD)]
    problems = [*_kind_and_version(document)]
    if document.body.get("kind") != KIND:  # It is a program's file, and has no name.
        problems += _metadata(document)
    if str(document.body.get("kind")) not in KINDS and not problems:
        return []  # A custom resource may use these names in any way.
    for path, value in walk(document.body):
        if path[0] != "status":
            fault = _misplaced(document, path, value) or _not_text(document, path, value)
            if value == "*" and path[-3:-2] == ("tolerations",):
                fault = _NO_WILDCARD
            if fault:
                problems.append(document.problem(path, fault))
    return problems


def _kind_and_version(document: Document) -> Iterator[Problem]:
    body = document.body
    kind, version = body.get("kind"), body.get("apiVersion")
    known_kind = closest(normalize("NFKC", kind[:80]), KINDS) if isinstance(kind, str) else None
    known = KINDS[known_kind or "Pod"]
    examples = {"kind": "Pod", "apiVersion": known.api_version}
    if not (kind and version and isinstance(kind, str) and isinstance(version, str)):
        for name, example in examples.items():
            if not (body.get(name) and isinstance(body[name], str)):
                yield _missing(document, name, example)
        return
    if kind != KIND and closest(kind[:80], [KIND]) and version.startswith("kubescheduler"):
        yield document.problem(("kind",), f'There is no kind "{shorten(kind)}". Write "{KIND}".')
    if kind == KIND and version != API_VERSION:
        yield document.problem(("apiVersion",), f'Write "apiVersion: {API_VERSION}".')
    if kind == KIND or _is_custom(version) or (kind, version) == (known.name, known.other_version):
        return
    if known_kind is None:
        if version in API_VERSIONS:
            fix = "Write one such as Pod, Deployment or PriorityClass."
            yield document.problem(("kind",), f'There is no kind "{shorten(kind)}". {fix}')
        return
    if kind != known_kind:
        text = f'There is no kind "{shorten(kind)}". Did you mean "{known_kind}"?'
        yield document.problem(("kind",), text)
    if version != known.api_version:
        fix = f'Write "apiVersion: {known.api_version}".'
        yield document.problem(
            ("apiVersion",), f'A {known_kind} is not in "{shorten(version)}". {fix}'
        )


def _is_custom(version: str) -> bool:
    """Whether the API group is neither one of Kubernetes' own nor a typo of one."""
    group = version.rpartition("/")[0]
    own = {kind.group for kind in KINDS.values()}
    return "." in group and not get_close_matches(group[:80], own, cutoff=0.9)


def _misspelt(document: Document, path: FieldPath, meant: str) -> Problem:
    return document.problem(path, f'"{path[-1]}" is not a field. Write "{meant}".')


def _missing(document: Document, name: str, example: str) -> Problem:
    others = [key[:80] for key in document.body if key not in ("kind", "apiVersion")]
    if name not in document.body and (misspelt := closest(name, others)):
        return _misspelt(document, (misspelt,), name)
    text = f'The object has no {name}. Give it a top-level line such as "{name}: {example}".'
    return document.problem((name,), text)


def _metadata(document: Document) -> Iterator[Problem]:
    body = document.body
    metadata = body.get("metadata")
    if isinstance(metadata, dict) and (metadata.get("name") or metadata.get("generateName")):
        return
    others = set(metadata) - {"name", "namespace"} if isinstance(metadata, dict) else set()
    if misspelt := closest("name", others):
        yield _misspelt(document, ("metadata", misspelt), "name")
    elif "name" in body:
        yield document.problem(("name",), '"name" belongs under "metadata". Indent it there.')
    elif "metadata" not in body and (misspelt := closest("metadata", body)):
        yield _misspelt(document, (misspelt,), "metadata")
    else:
        text = 'The object has no name. Under "metadata:", add an indented line "name: my-name".'
        yield document.problem(("metadata",), text)


def _misplaced(document: Document, path: FieldPath, value: Any) -> str | None:
    name, parent = path[-1], path[:-1]
    pod_spec = kind_of(document.body).pod_spec
    if not pod_spec or not isinstance(name, str) or name not in _HOMES:
        return None
    if parent and parent[-1] in _TEXT_MAPS and isinstance(value, str):
        return None  # A label may have any name.
    home = (*pod_spec, *_HOMES[name])
    if parent == home or (_HOMES[name] and parent[-1:] == _HOMES[name]):
        return None
    here = f"under {dotted(parent)}" if parent else "at the top level"
    fix = f"Move it, with the lines below it, under {dotted(home)}"
    if home == pod_spec and name != "containers":
        fix += ', level with "containers"'
    return f'"{name}" is {here}, which is the wrong level. {fix}.'


def _not_text(document: Document, path: FieldPath, value: Any) -> str | None:
    if not isinstance(value, bool | int | float) or not _must_be_text(path):
        return None
    spelling = document.place_of(path).spelling or str(value).lower()
    read_as = "true or false" if isinstance(value, bool) else "a number"
    fixed = f'"{spelling}"' if isinstance(path[-1], int) else f'{path[-1]}: "{spelling}"'
    return f"{spelling} is read as {read_as}, but this must be text. Put it in quotes: {fixed}"


def _must_be_text(path: FieldPath) -> bool:
    match path:
        case (*_, parent, str()) if parent in _TEXT_MAPS:
            return True
        case (*_, owner, int(), "key" | "value") if owner in _TEXT_PAIRS + _EXPRESSIONS:
            return True
        case (*_, owner, int(), "values", int()) if owner in _EXPRESSIONS:
            return True
    return path in (("metadata", "name"), ("metadata", "namespace"))
