"""Installs conda-forge packages with py-rattler, reporting progress as JSON lines."""

import asyncio
import json
import os
import sys
from pathlib import Path

import rattler
from rattler.install import InstallerReporter

# kubernetes-server depends on these, but its programs do not.
_NOT_NEEDED = {"kubernetes-node", "kubernetes-client"}


def _tell(**message: object) -> None:
    os.write(1, json.dumps(message).encode() + b"\n")


class _Reporter(InstallerReporter):
    """Adds up the bytes of every download."""

    def __init__(self) -> None:
        self._received: list[int] = []

    def on_download_start(self, cache_entry: int) -> int:
        self._received.append(0)
        return len(self._received) - 1

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        if progress - self._received[download_idx] > 2**19 or progress == total:
            self._received[download_idx] = progress
            _tell(completed=sum(self._received))


async def _install(scratch: Path, prefixes: dict[str, str]) -> None:
    gateway = rattler.Gateway(cache_dir=scratch / "index")
    plans = {}
    for package, prefix in prefixes.items():
        records = await rattler.solve(
            ["conda-forge"], [package], gateway, virtual_packages=rattler.VirtualPackage.detect()
        )
        skipped = _NOT_NEEDED - {package.split("=")[0]}
        plans[prefix] = [record for record in records if record.name.normalized not in skipped]
    sizes = {record.file_name: record.size or 0 for plan in plans.values() for record in plan}
    _tell(total=sum(sizes.values()))
    reporter = _Reporter()  # type: ignore[abstract]  # The other hooks may stay empty.
    await asyncio.gather(
        *(
            rattler.install(plan, prefix, scratch / "packages", reporter=reporter)
            for prefix, plan in plans.items()
        )
    )
    _tell(completed=sum(sizes.values()))


def main(scratch: str, job: str) -> None:
    try:
        asyncio.run(_install(Path(scratch), json.loads(job)))
    except Exception as error:
        _tell(error=" ".join(str(error).split())[:400])
        os._exit(1)
    os._exit(0)  # rattler's threads can crash an ordinary interpreter shutdown.


if __name__ == "__main__":
    main(*sys.argv[1:])
