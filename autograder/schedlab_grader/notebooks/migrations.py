"""Makes a notebook from an earlier release read like one of today's. No file is changed."""

import json
import re
from functools import cache
from importlib.resources import files

# Release 1's start page was one cell. These are its two wordings, without the rows of its table.
OLD_START_PAGE_DIGESTS = ("37c8641624", "67d9092fe5")


@cache
def release_1_digests(lab: str) -> dict[str, str]:
    """Return the digests of the lab's cells in release 1, whose notebooks did not store them."""
    data = (files("schedlab_grader.notebooks") / "release-1-cells.json").read_bytes()
    return dict(json.loads(data).get(lab, {}))


def without_reopening(source: str) -> str:
    """Remove the lines that open the lab, which release 1's set-up and progress cells lack."""
    return re.sub(
        r'\Afrom schedlab_grader import open_lab\s+lab = open_lab\("[\w-]+"\)\s+', "", source
    )
