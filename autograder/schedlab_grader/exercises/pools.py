"""Node pools, as a lab describes them, and the nodes that they stand for.

These nodes are written straight into etcd, so no API server refuses or tidies a description.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from schedlab.backends.spec import MAX_WORKERS, Blueprint
from schedlab.errors import InputError
from schedlab.kube.verbs.syntax import parse_labels, parse_taint, words
from schedlab.kubelet.reports import new_node
from schedlab.rules.layout import CONTROL_PLANE, CONTROL_PLANE_KEY, HOSTNAME
from schedlab.rules.objects import Obj
from schedlab.rules.requests import QUANTITY, amount, is_extended
from schedlab.rules.taints import AUTOMATIC_PREFIX
from schedlab_grader.exercises.scoring import as_list

_POOL_KEY = "pool"
_ARCH = "kubernetes.io/arch"
_PART = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?"
_WORD = r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
# A node's name is also a label's value, which has at most 63 characters.
_NAME = re.compile(rf"(?=.{{1,63}}$){_PART}(\.{_PART})*")
_KEY = re.compile(rf"({_PART}(\.{_PART})*/)?{_WORD}")
_VALUE = re.compile(f"({_WORD})?")
_OTHER_RESOURCES = re.compile(r"pods|ephemeral-storage|hugepages-\d+[KMG]i")


class Pool:
    """Workers that are alike. Each has the label `pool=NAME`, and `names` lists them."""

    def __init__(
        self,
        name: str,
        count: int,
        *,
        cpu: float | str = 4,
        memory: str = "16Gi",
        resources: Mapping[str, int | str] | None = None,
        labels: Mapping[str, str] | str | Iterable[str] = (),
        taints: str | Iterable[str] = (),
        names: str | Iterable[str] = (),
    ) -> None:
        try:
            self.name, self.names = _name(name), _names(name, count, as_list(names))
            self._capacity = _capacity(cpu, memory, resources or {})
            self._labels = _labels(labels) | {_POOL_KEY: name}
            self._taints = _taints(as_list(taints))
        except InputError as error:
            raise InputError(f"In the pool {name}: {error}") from None

    def nodes(self, first_number: int) -> list[Obj]:
        nodes = []
        for number, name in enumerate(self.names, first_number):
            node = _node(name, number, self._labels)
            node["spec"] |= {"taints": self._taints} if self._taints else {}
            for part in ("capacity", "allocatable"):
                node["status"][part] = node["status"][part] | self._capacity
            nodes.append(node)
        return nodes


def blueprint_of(pools: Sequence[Pool]) -> Blueprint:
    if not (isinstance(pools, list | tuple) and pools and all(isinstance(p, Pool) for p in pools)):
        raise InputError('Give pools as a list of one or more, such as [Pool("general", 3)].')
    node_names = [CONTROL_PLANE, *(name for pool in pools for name in pool.names)]
    for noun, names in (("pools", [pool.name for pool in pools]), ("nodes", node_names)):
        name, times = Counter(names).most_common(1)[0]
        if times > 1:
            raise InputError(f"Two {noun} are called {name}. Rename one.")
    if (workers := len(node_names) - 1) > MAX_WORKERS:
        raise InputError(f"The pools have {workers} workers. A lab has at most {MAX_WORKERS}.")
    nodes = [_node(CONTROL_PLANE, 0, {})]
    for pool in pools:
        nodes += pool.nodes(len(nodes))
    return Blueprint.of(nodes, is_copy=False)


def plain_blueprint(names: Sequence[str]) -> Blueprint:
    """Return simulated nodes like the default ones, in no pool."""
    return Blueprint.of([_node(name, n, {}) for n, name in enumerate(names)], is_copy=False)


def _node(name: str, number: int, labels: Mapping[str, str]) -> Obj:
    # Not this machine's architecture: a student and the grader must have the same nodes.
    node, architecture = new_node(name, number), labels.get(_ARCH, "amd64")
    node["metadata"]["labels"] |= {_ARCH: architecture, f"beta.{_ARCH}": architecture, **labels}
    node["status"]["nodeInfo"] = {"architecture": architecture}
    return node


def _name(name: object) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(f'{name!r} is not a name. Use up to 63 of a-z, 0-9, "-" and ".".')
    return name


def _names(pool: str, count: int, given: list[str]) -> tuple[str, ...]:
    if type(count) is not int or not 1 <= count <= MAX_WORKERS:
        raise InputError(f"The count is a whole number from 1 to {MAX_WORKERS}, not {count!r}.")
    if given and len(given) != count:
        raise InputError(f"The count is {count}, but names has {len(given)}. Name every node.")
    return tuple(map(_name, given or (f"{pool}-{n:02}" for n in range(1, count + 1))))


def _capacity(cpu: float | str, memory: str, resources: Mapping[str, int | str]) -> dict[str, str]:
    if not isinstance(resources, Mapping):
        raise InputError('Give resources as a dict, such as {"nvidia.com/gpu": 4}.')
    for key in map(str, resources):
        if not (_OTHER_RESOURCES.fullmatch(key) or (_KEY.fullmatch(key) and is_extended(key))):
            raise InputError(
                f'resources cannot have "{key}". It takes pods, ephemeral-storage, hugepages-SIZE '
                'and names with a domain, such as "nvidia.com/gpu". Use cpu= and memory= for those.'
            )
    given = {"cpu": cpu, "memory": memory, **resources}
    capacity = {key: _quantity(key, str(value)) for key, value in given.items()}
    # Less would leave no room for kube-proxy, and is likely to be a missing unit.
    if amount("cpu", capacity["cpu"]) < 100 or amount("memory", capacity["memory"]) < 50 * 2**20:
        raise InputError(
            f"cpu={cpu!r} and memory={memory!r} are too little for a node, which needs 100m and "
            '50Mi. Write memory with its unit, such as "64Gi".'
        )
    return capacity


def _quantity(resource: str, text: str) -> str:
    """Spell a quantity as the API server does, or a reset would never find it restored."""
    if not QUANTITY.fullmatch(text) or not 0 < amount(resource, text) < 2**60:
        raise InputError(f'{resource} needs an amount above 0, such as 8 or "64Gi", not "{text}".')
    number, thousandths = divmod(amount("cpu", text), 1000)
    if thousandths and resource == "cpu":
        return f"{amount('cpu', text)}m"
    if thousandths and not text.endswith("i"):
        raise InputError(f'{resource} needs a whole number, not "{text}".')
    is_binary = text.endswith("i") and number % 1024 == 0
    base, units = (1024, "Ki Mi Gi Ti Pi") if is_binary else (1000, "k M G T P E")
    unit = ""
    for larger in units.split():
        if number % base:
            break
        number, unit = number // base, larger
    return f"{number}{unit}"


def _labels(given: Mapping[str, str] | str | Iterable[str]) -> dict[str, str]:
    changes = [given] if isinstance(given, Mapping) else as_list(given)
    labels = {}
    for key, value in (parse_labels(changes) if changes else {}).items():
        if key in (_POOL_KEY, HOSTNAME, CONTROL_PLANE_KEY):
            raise InputError(f"schedlab sets the label {key} itself. Leave it out.")
        labels[key] = _checked_value("label", key, value)
    return labels


def _taints(given: list[str]) -> list[Obj]:
    taints: list[Obj] = []
    for text in words(given, "gpu=yes:NoSchedule") if given else []:
        pattern = parse_taint(text)
        _checked_value("taint", pattern.key, pattern.value or "")
        if pattern.key.startswith(AUTOMATIC_PREFIX):
            raise InputError(f"Kubernetes sets and lifts {pattern.key} itself. Use another key.")
        if any(map(pattern.covers, taints)):
            raise InputError(f"Two taints have the key and the effect of {text}. Keep one.")
        taints.append(pattern.as_taint())
    return taints


def _checked_value(noun: str, key: str, value: str | None) -> str:
    if value is None or not (_KEY.fullmatch(str(key)) and _VALUE.fullmatch(value)):
        raise InputError(
            f'"{key}={value}" is not a {noun}. Its key and value each have up to 63 letters, '
            'digits, "-", "_" and ".". The key may begin with a domain and "/".'
        )
    return value
