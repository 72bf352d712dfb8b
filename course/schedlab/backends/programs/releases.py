"""Installs a program from its makers' release with Pooch, checked against their checksum."""

import re
from collections.abc import Callable
from pathlib import Path

import pooch
import requests

from schedlab.backends.programs.sources import Release
from schedlab.errors import ClusterError

_QUIET_SECONDS = 60


class _Meter:
    """A progress bar, as Pooch expects one."""

    def __init__(self, report: Callable[[int, int], None]) -> None:
        self._report = report
        self.total = self._received = 0

    def update(self, count: int) -> None:
        self._received += count
        self._report(min(self._received, self.total), self.total)

    def reset(self) -> None:
        self._received = 0

    def close(self) -> None:
        pass


def _published_checksum(release: Release, file_name: str) -> str:
    """Fetch the file's checksum. Kubernetes gives it alone, and etcd in a list by file name."""
    response = requests.get(release.checksum_url, timeout=_QUIET_SECONDS)
    response.raise_for_status()
    line = rf"(?m)^([0-9a-f]{{64}})( +{re.escape(file_name)})?$"
    if found := re.search(line, response.text):
        return found[1]
    raise ClusterError(f"{release.checksum_url} gives no checksum for it.")


def install_release(
    release: Release, prefix: Path, scratch: Path, report: Callable[[int, int], None]
) -> None:
    file_name = release.url.rpartition("/")[2]
    checksum = _published_checksum(release, file_name)
    unpack = pooch.Unzip if file_name.endswith(".zip") else pooch.Untar
    pooch.get_logger().setLevel("ERROR")
    try:
        pooch.retrieve(
            release.url,
            f"sha256:{checksum}",
            file_name,
            scratch,
            processor=unpack([release.member], "unpacked") if release.member else None,
            downloader=pooch.HTTPDownloader(_Meter(report), 2**19, timeout=_QUIET_SECONDS),
        )
    except requests.exceptions.ChunkedEncodingError:
        raise ClusterError("the transfer was cut short.") from None
    except requests.RequestException:
        raise  # Some of these are ValueErrors too.
    except ValueError:
        raise ClusterError("it does not match its makers' checksum, and was thrown away.") from None
    program = prefix / "bin" / release.name
    program.parent.mkdir(parents=True)
    fetched = scratch / "unpacked" / release.member if release.member else scratch / file_name
    fetched.rename(program)
    program.chmod(0o755)
