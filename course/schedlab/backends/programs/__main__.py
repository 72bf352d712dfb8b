"""Fetches each source in turn. It reports in JSON lines: `bytes`, then `done` or `error`."""

import json
import os
import sys
from pathlib import Path

from schedlab.backends.programs.packages import install_package
from schedlab.backends.programs.releases import install_release
from schedlab.backends.programs.sources import CondaPackage, Release


def _tell(**message: object) -> None:
    os.write(1, json.dumps(message).encode() + b"\n")


def _report(completed: int, total: int) -> None:
    _tell(bytes={"completed": completed, "total": total})


def main(platform: str, scratch: str, jobs: str) -> None:
    try:
        for prefix, fields in json.loads(jobs).items():
            if "url" in fields:
                install_release(Release(**fields), Path(prefix), Path(scratch), _report)
            else:
                package = CondaPackage(**fields)
                install_package(package, platform, Path(prefix), Path(scratch), _report)
            _tell(done=prefix)
    except Exception as error:
        _tell(error=" ".join(str(error).split())[:400])
    os._exit(0)  # rattler's threads can crash an ordinary interpreter shutdown.


if __name__ == "__main__":
    main(*sys.argv[1:])
