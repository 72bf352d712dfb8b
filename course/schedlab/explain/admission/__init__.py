"""What the API server does to a new pod: what it adds, and what it refuses."""

from schedlab.explain.admission.defaults import (
    DEFAULT_TOLERATIONS,
    admitted,
    selector_of,
    with_default_tolerations,
    with_spec,
)
from schedlab.explain.admission.refusals import refusal

__all__ = [
    "DEFAULT_TOLERATIONS",
    "admitted",
    "refusal",
    "selector_of",
    "with_default_tolerations",
    "with_spec",
]
