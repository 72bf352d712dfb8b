"""Which text a student was given. A lab's wording may change while its exercises stay."""

import json
from functools import cache
from importlib.resources import files


@cache
def _release_1() -> dict[str, dict[str, str]]:
    """Its notebooks hold no digests, so these were taken from what it wrote."""
    data = (files("schedlab_grader.notebooks") / "release-1-cells.json").read_bytes()
    digests: dict[str, dict[str, str]] = json.loads(data)
    return digests


def given_cells(lab: str, stored: dict[str, str]) -> dict[str, str]:
    """By cell id, a digest of the text. `stored` is what the notebook itself says."""
    return stored or _release_1().get(lab, {})
