"""Runs the download in a process of its own, and shows how it goes.

Ctrl-C can end that process at once, and a kernel's event loop cannot upset it.
"""

import json
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

from schedlab.backends.programs.sources import Source
from schedlab.errors import ClusterError

_STOPPED: dict[str, Any] = {"error": "the download was stopped"}


def download(
    prefixes: dict[Source, Path], platform: str, scratch: Path, arrived: Callable[[Source], None]
) -> None:
    """Put each source's programs in the `bin` folder of its prefix."""
    jobs = json.dumps({str(prefix): asdict(source) for source, prefix in prefixes.items()})
    command = [sys.executable, "-P", "-m", __package__, platform, str(scratch), jobs]
    columns = TextColumn("{task.description}"), BarColumn(), DownloadColumn()
    with (
        Progress(*columns, console=Console(stderr=True)) as progress,
        subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as child,
    ):
        messages = map(json.loads, child.stdout or [])
        try:
            for source in prefixes:
                bar = progress.add_task(f"Fetching {source.name} (once)", total=None)
                while "bytes" in (message := next(messages, _STOPPED)):
                    progress.update(bar, **message["bytes"])
                if "error" in message:
                    raise ClusterError(
                        f"Could not fetch {source}: {message['error']}\n"
                        "Check the network and the free disk space, then run `schedlab install`. "
                        "With no network, set SCHEDLAB_CACHE to a copy of a filled cache."
                    )
                arrived(source)
        finally:
            child.kill()
