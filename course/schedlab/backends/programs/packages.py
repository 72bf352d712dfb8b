"""Installs a conda package with py-rattler, which checks it against the channel's index."""

import asyncio
from collections.abc import Callable
from functools import cache
from pathlib import Path

import rattler
from rattler.install import InstallerReporter

from schedlab.backends.programs.sources import CondaPackage

# kubernetes-server depends on these, but its programs do not.
_NOT_NEEDED = {"kubernetes-node", "kubernetes-client"}
# What we take a machine to have when we cannot look at it.
_ASSUMED = {
    "linux": {"__unix": "0", "__linux": "4.18", "__glibc": "2.28"},
    "osx": {"__unix": "0", "__osx": "12.0"},
}


class _Reporter(InstallerReporter):
    """Adds up the bytes of the package and of its dependencies."""

    def __init__(self, report: Callable[[int], None]) -> None:
        self._report = report
        self._received: list[int] = []

    def on_download_start(self, cache_entry: int) -> int:
        self._received.append(0)
        return len(self._received) - 1

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        if progress - self._received[download_idx] > 2**19 or progress == total:
            self._received[download_idx] = progress
            self._report(sum(self._received))


@cache
def _gateway(scratch: Path) -> rattler.Gateway:
    return rattler.Gateway(cache_dir=scratch / "index")


def _machine(platform: str) -> list[rattler.GenericVirtualPackage]:
    if platform == str(rattler.Platform.current()):
        return [found.into_generic() for found in rattler.VirtualPackage.detect()]
    build = rattler.BuildString("0")
    return [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), build)
        for name, version in _ASSUMED[platform.partition("-")[0]].items()
    ]


def install_package(
    package: CondaPackage,
    platform: str,
    prefix: Path,
    scratch: Path,
    report: Callable[[int, int], None],
) -> None:
    target = rattler.Platform(platform)
    records = asyncio.run(
        rattler.solve(
            [package.channel],
            [f"{package.name}={package.version}"],
            _gateway(scratch),
            platforms=[target, "noarch"],
            virtual_packages=_machine(platform),
        )
    )
    skipped = _NOT_NEEDED - {package.name}
    plan = [record for record in records if record.name.normalized not in skipped]
    total = sum(record.size or 0 for record in plan)
    # The reporter's other hooks may stay empty.
    reporter = _Reporter(lambda received: report(received, total))  # type: ignore[abstract]
    cached = scratch / "packages"
    asyncio.run(rattler.install(plan, prefix, cached, platform=target, reporter=reporter))
    report(total, total)
