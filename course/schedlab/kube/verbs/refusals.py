"""Puts the API server's refusal of a document into a student's terms: line, cause and fix."""

import re
from contextlib import suppress

from schedlab.api import Api, Refused
from schedlab.errors import InputError, SchedlabError
from schedlab.manifests.document import (
    Document,
    FieldPath,
    Problem,
    dotted,
    report,
    shorten,
    walk,
)
from schedlab.manifests.schema import Schema
from schedlab.rules.kinds import KINDS, kind_of
from schedlab.rules.objects import Obj, dig, name_of
from schedlab.wording import did_you_mean

# The schema lists no choices for a label selector's operator.
_SELECTOR_OPERATORS = ["In", "NotIn", "Exists", "DoesNotExist"]
_CANNOT_CHANGE = re.compile("is immutable|may not (be )?change|Forbidden: updates to")
_NAME_RULE = 'use lower-case letters, digits and "-", and start and end with a letter or digit.'
_LABEL_RULE = 'use letters, digits, "-", "_" and ".", and start and end with a letter or digit.'
# Words of the server's message, the field beside the blamed one to point at, and our text.
_ADVICE = [
    (
        "when `tolerationSeconds` is set",
        "tolerationSeconds",
        "tolerationSeconds works only with the effect NoExecute. Remove it, or change the effect.",
    ),
    (
        "value must be empty when `operator` is 'Exists'",
        "value",
        'The operator Exists takes no value. Remove the value, or write "operator: Equal".',
    ),
    (
        "operator must be Exists when `key` is empty",
        "",
        "This toleration has no key. Add one, or use the operator Exists to match every key. "
        'In YAML, only the first line of each toleration starts with "-".',
    ),
    (
        "must be specified when `operator` is",
        "",
        'In and NotIn need values. Add some, as in "values: [a, b]", or use Exists.',
    ),
    (
        "may not be specified when `operator` is",
        "",
        "Exists and DoesNotExist take no values. Remove them, or use In or NotIn.",
    ),
    (
        "does not match template `labels`",
        "",
        "The template's labels do not match spec.selector. Give it every label in the selector.",
    ),
    ("lowercase RFC 1123", "", f"{{value}} is not a valid name: {_NAME_RULE}"),
    ("a valid label must be", "", f"{{value}} is not a valid value: {_LABEL_RULE}"),
    ("name part must consist of", "", f"{{value}} is not a valid key: {_LABEL_RULE}"),
]


def refusal(error: Refused, document: Document, api: Api) -> InputError:
    """Word the server's refusal. Its schema is fetched only here, so a good manifest is quick."""
    problems: list[Problem] = []
    # The server's own words are better than an error about our look-ups.
    with suppress(SchedlabError):
        problems = _missing_object(error, document, api) or _faulty_fields(error, document, api)
    problems = problems or [document.problem((), _sentence(str(error)))]
    return report(problems, document.file, f"Kubernetes refused {document.title}.")


def _missing_object(error: Refused, document: Document, api: Api) -> list[Problem]:
    path: FieldPath
    if found := re.search(r'namespaces "(.*)" not found', str(error)):
        kind, path = "Namespace", ("metadata", "namespace")
    elif found := re.search(r"no PriorityClass with name (.*) was found", str(error)):
        kind = "PriorityClass"
        path = (*kind_of(document.body).pod_spec, "priorityClassName")
    else:
        return []
    names = map(name_of, api.items(KINDS[kind].path))
    fix = did_you_mean(found[1], names) or f" Apply the {kind} first."
    return [document.problem(path, f'There is no {kind} "{found[1]}".{fix}')]


def _faulty_fields(error: Refused, document: Document, api: Api) -> list[Problem]:
    if error.code not in (400, 422):
        return []
    version = document.body["apiVersion"]
    schema = Schema(
        api.get(f"/openapi/v3/{'apis' if '/' in version else 'api'}/{version}"), document
    )
    if problems := schema.problems():
        return problems
    # One bad value may break three rules. The first says enough.
    causes: dict[FieldPath, Obj] = {}
    for cause in dig(error.status, "details", "causes", default=[]):
        causes.setdefault(_locate(cause.get("field", ""), _blamed_value(cause), document), cause)
    return [_explain(cause, path, document, schema) for path, cause in causes.items()]


def _blamed_value(cause: Obj) -> str | None:
    pattern = r'(?:Invalid|Unsupported|Duplicate) value: "(.*?)"(?::|$)'
    quoted = re.match(pattern, cause.get("message", ""))
    return str(quoted[1]) if quoted else None


def _explain(cause: Obj, path: FieldPath, document: Document, schema: Schema) -> Problem:
    message, value = str(cause.get("message", "")), _blamed_value(cause)
    name = next((step for step in reversed(path) if isinstance(step, str)), "The object")
    if _CANNOT_CHANGE.search(message):
        what = "most of its spec" if path == ("spec",) else dotted(path)
        fix = "Delete it, then apply this again."
        return document.problem(path, f"It already exists, and {what} cannot be changed. {fix}")
    for words, sibling, advice in _ADVICE:
        if words in message:
            at = (*path[:-1], sibling) if sibling else path
            return document.problem(at, advice.replace("{value}", f'"{shorten(value or "")}"'))
    choices = _choices(message, path, schema)
    if choices and not value and document.value_at(path) in (None, ""):
        return document.problem(path, f"{name} is missing. Add it: one of {', '.join(choices)}.")
    if choices and value is not None and value not in choices:
        fix = did_you_mean(value, choices) or f" Use one of {', '.join(choices)}."
        return document.problem(path, f'"{shorten(value)}" is not a valid {name}.{fix}')
    if message.startswith("Required value"):
        detail = message.partition(": ")[2]
        text = f"{dotted(path)} is missing" + (f" ({detail})." if detail else ".")
        return document.problem(path, f"{text} Add it.")
    # A whole object, printed back, says nothing that the line does not.
    detail = re.sub(r"^Invalid value: (null|[\w.\[\]]*[{\[].*[}\]]): ", "", message)
    return document.problem(path, _sentence(f"{dotted(path)}: {detail}"))


def _choices(message: str, path: FieldPath, schema: Schema) -> list[str]:
    if listed := re.findall(r'"([^"]+)"', message.partition("supported values:")[2]):
        return listed
    if "not a valid selector operator" in message:
        return schema.choices(path) or _SELECTOR_OPERATORS
    return schema.choices(path)


def _locate(field: str, value: str | None, document: Document) -> FieldPath:
    """The path of a cause. For a bad label the server names only the map, so look inside it."""
    path: FieldPath = ()
    for bracketed, name in re.findall(r"\[([^\]]*)\]|([^.\[\]]+)", field):
        path += (int(bracketed) if bracketed.isdecimal() else bracketed or name,)
    # The server blames the operator for a toleration's bad value.
    if path[-1:] == ("operator",) and value and document.value_at((*path[:-1], "value")) == value:
        return (*path[:-1], "value")
    inside = walk(document.value_at(path), path) if value else ()
    return next((at for at, found in inside if value in (found, at[-1])), path)


def _sentence(text: str) -> str:
    return text.partition("\n")[0].rstrip(".") + "."
