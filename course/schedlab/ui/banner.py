"""What the top of the board says: the current exercise, and its last result.

It is kept with the cluster and not in a kernel, so that any notebook's board shows the exercise
which really holds the cluster.
"""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field

from schedlab.backends.home import Home
from schedlab.files import read_json, write_atomic


@dataclass(frozen=True)
class Banner:
    lab: str = ""
    title: str = ""
    sign: str = ""
    colour: str = ""
    result: str = ""
    detail: str = ""
    # What a failed check named. A workload's name stands for its pods.
    nodes: list[str] = field(default_factory=list)
    pods: list[str] = field(default_factory=list)


def show_banner(home: Home, banner: Banner) -> None:
    with suppress(OSError):  # The cluster has just gone, and its boards say so.
        write_atomic(home.banner_file, json.dumps(asdict(banner)))


def read_banner(home: Home) -> Banner:
    return Banner(**read_json(home.banner_file))
