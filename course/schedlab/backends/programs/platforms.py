"""Which kind of machine this is, by conda's names.

The Makefile runs this before it installs anything, so it imports only the standard library.
"""

import os
import platform
import sys

from schedlab.errors import ClusterError, InputError, SchedlabError

# Python's `sys.platform` and `platform.machine()` on each.
PLATFORMS = {
    "linux-64": "linux-x86_64",
    "linux-aarch64": "linux-aarch64",
    "osx-arm64": "darwin-arm64",
    "osx-64": "darwin-x86_64",
}
USE_WSL = (
    "schedlab does not run on Windows itself. "
    "Install WSL (`wsl --install`), and install schedlab inside it."
)


def this_platform() -> str:
    """Return this machine's name in PLATFORMS, or else a name that is fit for messages."""
    system, machine = platform.system().lower(), platform.machine()
    # An Intel Python on Apple silicon reports x86_64, but can start the native programs.
    if system == "darwin" and "ARM64" in platform.version():
        machine = "arm64"
    names = {pythons: name for name, pythons in PLATFORMS.items()}
    return names.get(f"{system}-{machine}", f"{system}-{machine}")


def require_supported() -> None:
    if platform.system().startswith(("Windows", "MINGW", "MSYS", "CYGWIN")):
        raise ClusterError(USE_WSL)
    if this_platform() not in PLATFORMS and not os.environ.get("SCHEDLAB_BIN"):
        raise ClusterError(
            f"schedlab has no programs for {platform.system()} on {platform.machine()}. It runs on "
            "64-bit Linux and macOS, on Intel or Arm. Work in a browser instead, with Codespaces "
            "or Binder (docs/installing.md), or set SCHEDLAB_BIN to a folder of your own builds."
        )


def choose_platform(asked: str | None) -> str:
    if asked is None:
        require_supported()
        return this_platform()
    if asked not in PLATFORMS:
        advice = " On Windows, schedlab runs in WSL, which is linux-64." if "win-" in asked else ""
        raise InputError(
            f'schedlab has no programs for "{asked}". Choose from {", ".join(PLATFORMS)}.{advice}'
        )
    return asked


if __name__ == "__main__":
    try:
        require_supported()
    except SchedlabError as error:
        sys.exit(str(error))
