"""Kubernetes objects as short English."""

import shlex

from schedlab.rules.layout import HOSTNAME
from schedlab.rules.objects import Obj, controller_of, name_of, namespace_of, workload_name
from schedlab.rules.requests import is_extended
from schedlab.wording import listed


def quantity(resource: str, amount: int) -> str:
    """Format an amount from `rules.requests` as one would write it in YAML."""
    if resource == "cpu":
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    if resource == "pods" or is_extended(resource) or amount == 0:
        return str(amount)
    binary = [(f"{letter}i", 1024**power) for power, letter in enumerate("KMGT", 1)]
    decimal = [(letter, 1000**power) for power, letter in enumerate("kMGT", 1)]
    exact = [(amount // size, unit) for unit, size in binary + decimal if amount % size == 0]
    number, unit = min(exact, default=(amount, ""))
    return f"{number}{unit}"


def expression_text(expression: Obj) -> str:
    key, values = expression["key"], expression.get("values") or []
    match expression["operator"], values:
        case "In", [value]:
            return f"{key}={value}"
        case "Exists", _:
            return f"the label {key}"
        case "DoesNotExist", _:
            return f"no label {key}"
    return f"{key} {expression['operator']} ({', '.join(values)})"


def selector_text(selector: Obj | None) -> str:
    """Describe a label selector, in words to follow "a pod with"."""
    parts = [f"{key}={value}" for key, value in ((selector or {}).get("matchLabels") or {}).items()]
    parts += map(expression_text, (selector or {}).get("matchExpressions") or [])
    return listed(parts) or "any labels"


def holds(topology_key: str, value: str) -> str:
    """Return the start of a reason about the pods in a node's domain."""
    return "Holds" if topology_key == HOSTNAME else f"Is in {topology_key}={value}, which holds"


def title_of(obj: Obj) -> str:
    """Return the object's `kind/name`, such as `deployment/web`."""
    return f"{obj['kind'].lower()}/{name_of(obj)}"


def who(pod: Obj) -> str:
    """Name a pod by its workload if it has one, so that replicas read alike."""
    namespace = namespace_of(pod)
    where = "" if namespace == "default" else f" in {namespace}"
    owner = controller_of(pod)
    if not owner or owner["kind"] == "Node":
        return f"the pod {name_of(pod)}{where}"
    return f"a pod of {workload_name(pod)}{where}"


def kubectl(*arguments: str) -> str:
    return shlex.join(["kubectl", *arguments])


def shell_cell(command: str) -> str:
    """Return the command as a notebook cell. After `!`, IPython would evaluate `{x}` and `$x`."""
    is_plain = command.isprintable() and not set(command) & set("{}$")
    return f"!{command}" if is_plain else f"%%bash\n{command}"
