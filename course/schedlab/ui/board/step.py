"""One action, three ways: done by the board, as kubectl, and as `kubernetes` client code."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from schedlab.errors import InputError
from schedlab.explain.phrases import shell_cell
from schedlab.kube.cluster import Cluster

_WIDTH = 56


@dataclass(frozen=True)
class Step:
    run: Callable[[Cluster], str]
    shell: str
    python: str
    # A slow step may wait for a later step, as a drain waits for more replicas.
    is_slow: bool = False

    @property
    def shell_cell(self) -> str:
        return shell_cell(self.shell)


def operand(text: str) -> str:
    """Return the text, or refuse it if kubectl would mistake it for an option."""
    if text.startswith("-"):
        raise InputError(f'"{text}" cannot start with a dash.')
    return text


def tick_name(argument: str) -> str:
    """Return the name of the tick box for one of a verb's arguments."""
    return argument.replace("_", "-")


def in_board_words(message: str) -> str:
    """Reword a verb's advice, which names Python's arguments, to name the board's controls."""
    # A pod's own button deletes too, and so does Create. Neither has the tick box.
    message = message.replace("Pass force=True, or", "Choose Delete and tick force, or")
    return re.sub(r"\bpass (\w+)=True", lambda found: f"tick {tick_name(found[1])}", message)


def client_code(api: str, *lines: str, waits: bool = False) -> str:
    """Return the lines after the imports and the client for one API, such as `core`."""
    opening = ["from kubernetes import client", f"{api} = client.{api.title()}V1Api()"]
    if waits:
        opening.insert(0, "import time")
    return "\n".join([*opening, *lines])


def literal(value: object) -> str:
    """Return Python source for JSON-like data, on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(literal, value)) + "]"
    if isinstance(value, str) and value.isprintable():
        return json.dumps(value, ensure_ascii=False)
    return repr(value)


def long_literal(value: object, indent: str = "") -> str:
    """Return Python source for JSON-like data, broken over lines where it is long."""
    flat, inner = literal(value), indent + "    "
    if len(indent + flat) <= _WIDTH or not isinstance(value, dict | list):
        return flat
    if isinstance(value, dict):
        items = [f"{literal(key)}: {long_literal(item, inner)}" for key, item in value.items()]
    else:
        items = [long_literal(item, inner) for item in value]
    return f"{flat[0]}\n" + "".join(f"{inner}{item},\n" for item in items) + indent + flat[-1]
