"""Dicts and the official client's models to plain JSON values, within the limits of text."""

import math
import re
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from schedlab.errors import InputError
from schedlab.manifests.document import MAX_BYTES, MAX_DEPTH, FieldPath, dotted, too_large
from schedlab.rules.kinds import KINDS
from schedlab.rules.objects import Obj
from schedlab.wording import with_article


def is_model(value: object) -> bool:
    # Asks the class, since importing the client's models takes seconds.
    return any(base.__module__.startswith("kubernetes.") for base in type(value).__mro__) and (
        hasattr(value, "to_dict")
    )


def to_body(source: Any) -> Obj:
    """Return a dict or client model as plain JSON data that shares nothing with `source`."""
    body: Obj = _Copier().copy(source, ())
    if is_model(source) and not (body.get("kind") and body.get("apiVersion")):
        return _type_of(source) | body
    return body


def _type_of(model: object) -> Obj:
    for base in type(model).__mro__:
        if found := re.fullmatch(r"[A-Za-z]*?(V\d+(?:(?:alpha|beta)\d+)?)(\w+)", base.__name__):
            version, kind = found[1].lower(), found[2]
            if known := KINDS.get(kind.removesuffix("List")):
                group, slash, _ = known.api_version.rpartition("/")
                return {"apiVersion": group + slash + version, "kind": kind}
    raise InputError(
        f"A {type(model).__name__} is not a whole object. "
        "Put it inside one, such as a V1Pod, or set its api_version and kind."
    )


class _Copier:
    def __init__(self) -> None:
        self._size = 0

    def copy(self, value: Any, path: FieldPath) -> Any:
        self._size += 1 + (len(value) if isinstance(value, str) else 0)
        if self._size > MAX_BYTES:
            raise too_large("The manifest is", MAX_BYTES)
        if len(path) > MAX_DEPTH:
            raise InputError(
                f"The manifest is nested more than {MAX_DEPTH} levels deep. "
                "Check that no dict or list holds itself."
            )
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, float) and math.isfinite(value):
            return value
        if isinstance(value, Enum):
            return self.copy(value.value, path)
        if isinstance(value, Decimal | UUID):
            return str(value)
        if isinstance(value, date):
            return value.isoformat()
        if isinstance(value, Mapping):
            self._size += sum(len(str(key)) for key in value)
            return {str(key): self.copy(item, (*path, str(key))) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.copy(item, (*path, index)) for index, item in enumerate(value)]
        if is_model(value):
            if hasattr(value, "model_dump"):
                return self.copy(value.model_dump(by_alias=True, exclude_none=True), path)
            return self.copy(value.to_dict(), path)
        what = "still ..." if value is ... else with_article(type(value).__name__)
        raise InputError(
            f"{dotted(path)} is {what}, which Kubernetes cannot read. "
            "Use text, a number, a list or a dict."
        )
