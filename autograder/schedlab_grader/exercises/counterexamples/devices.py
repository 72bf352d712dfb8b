"""Finds a device, real or imagined, on which a claim's requests and a task's choices disagree."""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from math import prod

from schedlab.rules.cel import Unreadable
from schedlab.rules.devices import Device, passes
from schedlab.rules.objects import Obj, dig
from schedlab.rules.requests import QUANTITY, amount
from schedlab.rules.snapshot import Snapshot, find
from schedlab.wording import listed
from schedlab_grader.exercises.counterexamples.counterexample import PastTheBound

_MOST_DEVICES = 20_000
_PLAIN = {"name", "deviceClassName", "selectors", "allocationMode", "count"}


def wrong_devices(
    claims: list[Obj], now: Snapshot, of: str, choices: Sequence[str], count: int
) -> str:
    """Return words to follow "but", or "" if the specs of these claims ask for the right thing."""
    requests = [one for spec in claims for one in dig(spec, "devices", "requests", default=[])]
    requests = [one.get("firstAvailable") or [one["exactly"]] for one in requests]
    ways = [way for request in requests for way in request]
    extras = {key for way in ways for key in way if way[key]} - _PLAIN
    extras |= {"constraints" for spec in claims if dig(spec, "devices", "constraints")}
    if extras:
        return f"it also has {listed(sorted(extras))}"
    if others := sorted({way["deviceClassName"] for way in ways} - {of}):
        return f"it asks for the class {others[0]}"
    if any(way["allocationMode"] == "All" for way in ways):
        return "it asks for all that match"
    for pick in (min, max):
        if (total := sum(pick(way["count"] for way in one) for one in requests)) != count:
            return f"it asks for {total}"
    try:
        selectors = dig(find(now.deviceclasses, of), "spec", "selectors", default=[])
        of_class = now.inventory.selected(selectors)
        real = [device for device in now.inventory.devices if device in of_class]
        faults = (_wrong_choice(request, real, choices) for request in requests)
        return next(filter(None, faults), "")
    except Unreadable as error:
        return f"its selector cannot be worked out for every device: {error}"


def _wrong_choice(ways: list[Obj], real: list[Device], choices: Sequence[str]) -> str:
    given = [[one["cel"]["expression"] for one in way.get("selectors") or []] for way in ways]
    text = " ".join([*choices, *(expression for way in given for expression in way)])
    # A device for each pair of places: among the task's choices, and among the request's.
    places: dict[tuple[int, int], Device] = {}
    for device in (*real, *_imagined(real, text)):
        wanted = next((n for n, one in enumerate(choices) if passes(device, [one])), None)
        has = next((n for n, way in enumerate(given) if passes(device, way)), None)
        if wanted is not None and has is not None:
            places.setdefault((wanted, has), device)
        elif wanted != has:
            return f"it would {'not' if has is None else 'also'} take {_words(device)}"
    for better, worse in product(places, repeat=2):
        if better[0] < worse[0] and better[1] >= worse[1]:
            return f"it does not prefer {_words(places[better])} to {_words(places[worse])}"
    return ""


def _imagined(real: list[Device], text: str) -> Iterator[Device]:
    """Yield every mixture of the real devices' values, and of those near what `text` mentions."""
    values: dict[tuple[str, str], list[Obj]] = {}
    for device, field in product(real, ("attributes", "capacity")):
        for name, entry in device.entry.get(field, {}).items():
            known = values.setdefault((field, name), [])
            known += [one for one in _near(entry, text) if one not in known]
    if prod(map(len, values.values())) > _MOST_DEVICES:
        raise PastTheBound("its selectors name too many values")
    for entries in product(*values.values()) if real else ():
        made: Obj = {"attributes": {}, "capacity": {}}
        for (field, name), entry in zip(values, entries, strict=True):
            made[field][name] = entry
        yield Device(real[0].slice, made)


def _near(entry: Obj, text: str) -> list[Obj]:
    ((kind, value),) = entry.items()
    quoted = re.findall(r"""["']([\w.-]+)["']""", text)
    near: list[object] = []
    if kind == "bool":
        near = [not value]
    elif kind == "int":
        near = [int(n) + step for n in re.findall(r"\b\d{1,9}\b", text) for step in (0, -1, 1)]
    elif kind == "string":
        words = [word for word in quoted if "." not in word and not QUANTITY.fullmatch(word)]
        near = ["other", *words, *([f"{value}x"] if value in words else [])]
    elif kind == "value":
        sizes = [amount("memory", one) >> 20 for one in quoted if QUANTITY.fullmatch(one)]
        sizes = [size + step for size in sizes if size for step in (0, -1, 1)]
        near = [f"{size}Mi" if size % 1024 else f"{size >> 10}Gi" for size in sizes]
    return [{kind: one} for one in (value, *near)]


def _words(device: Device) -> str:
    entries = device.entry.get("attributes", {}) | device.entry.get("capacity", {})
    facts = [f"{name} {value}" for name, entry in entries.items() for value in entry.values()]
    return f"a device with {listed(facts)}"
