"""Shortens the official client's output in a notebook: tracebacks, and the repr of a model."""

import json
import re
from html import escape
from inspect import signature
from subprocess import CalledProcessError
from types import TracebackType
from typing import Any

from kubernetes import client
from kubernetes.client.exceptions import ApiException

from schedlab.kube.cluster import Cluster
from schedlab.manifests.python_objects import is_model
from schedlab.wording import did_you_mean

_IS_TEXT = re.compile(r"node\d+|controlplane|Pending|Running|Failed|(Prefer)?NoSchedule|NoExecute")
_WRONG_ARGUMENT = re.compile(r"Cluster\.(\w+)\(\) got an unexpected keyword argument '(\w+)'")
_MOST_LINES = 20


def shorten_client_errors(shell: Any) -> None:
    # The models raise pydantic's ValidationError, a ValueError. To name it would import pydantic.
    shell.set_custom_exc(
        (ApiException, ValueError, NameError, TypeError, CalledProcessError), _show
    )


def _show(
    shell: Any, kind: type[BaseException], error: Any, trace: TracebackType, tb_offset: Any = None
) -> list[str]:
    if isinstance(error, ApiException):
        text = f"{error.status} ({error.reason}): {_servers_sentence(error)}"
    elif kind.__module__.startswith("pydantic"):
        text = "\n".join(_complaint(error.title, problem) for problem in error.errors()[:5])
    elif isinstance(error, NameError) and _IS_TEXT.fullmatch(error.name or ""):
        text = f'{error.name} needs quotes, since it is text: "{error.name}".'
    elif isinstance(error, CalledProcessError) and isinstance(error.cmd, bytes):  # From %%sh.
        text = "The cell's last command failed. Read what it printed, above."
    elif (call := _WRONG_ARGUMENT.match(str(error))) and hasattr(Cluster, call[1]):
        known = signature(getattr(Cluster, call[1])).parameters
        text = f"cluster.{call[1]} takes no {call[2]}.{did_you_mean(call[2], known)}"
    else:
        shell.showtraceback((kind, error, trace), tb_offset=tb_offset)
        return []
    # IPython drops the lines that a handler returns, and has no public way to show them.
    shell._showtraceback(kind, error, [f"\x1b[31m{kind.__name__}\x1b[0m: {text}"])  # noqa: SLF001
    return []


def _servers_sentence(error: ApiException) -> str:
    try:
        message = str(json.loads(error.body or "")["message"])
    except (TypeError, ValueError, KeyError):
        return str(error.body or "")[:500]
    # A refused patch is quoted back with the whole object, ahead of the reason.
    return message if len(message) <= 600 else message.rpartition("}")[2][-600:].lstrip('": ')


def _complaint(title: str, problem: dict[str, Any]) -> str:
    field = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        known = getattr(getattr(client, title, None), "model_fields", ())
        return f"{title} has no field {field}.{did_you_mean(field, known)}"
    if problem["type"] == "missing":
        return f"{title} needs {field}."
    return f"{title}, {field}: {problem['msg']}, not {repr(problem['input'])[:80]}."


def fold_client_models(shell: Any) -> None:
    # By name, since to import pydantic is slow.
    formatter = shell.display_formatter.formatters["text/html"]
    formatter.for_type_by_name("pydantic.main", "BaseModel", _folded)


def _folded(model: Any) -> str | None:
    if not is_model(model) or (text := repr(model)).count("\n") < _MOST_LINES:
        return None
    name = getattr(getattr(model, "metadata", None), "name", "")
    title = f"{type(model).__name__} {name}".strip()
    summary = f"<summary>{escape(title)}: click to see its fields</summary>"
    return f"<details>{summary}<pre>{escape(text)}</pre></details>"
