"""Unquoted values as kubectl reads them. PyYAML differs on `y`, `n`, `1e3`, `08` and `12:30`."""

import math
import re
from contextlib import suppress

import yaml

_WORDS = {
    spelling: value
    for value, words in [(True, "y yes true on"), (False, "n no false off"), (None, "null ~")]
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_NUMBER = re.compile(r"[-+.0-9][-+.\w]{0,63}", re.ASCII)
_OCTAL = re.compile(r"[-+]?0[0-7]+")


def read_unquoted(text: str) -> str | float | bool | None:
    if not _NUMBER.fullmatch(text):
        return _WORDS.get(text, text)
    digits = text.replace("_", "")
    with suppress(ValueError):
        return int(digits, 8 if _OCTAL.fullmatch(digits) else 0)
    with suppress(ValueError):
        if math.isfinite(number := float(digits)):
            return int(number) if number.is_integer() else number
    return text


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True  # People write a Deployment's labels out three times.

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = None if read_unquoted(data) == data else "'"
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def to_yaml(value: object) -> str:
    """Dump YAML, with quotes around any text that kubectl would take for something else."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False)
