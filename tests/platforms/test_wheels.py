"""No student needs a compiler. These tests read the Python package index."""

import subprocess

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.commands import BIN, ROOT

pytestmark = pytest.mark.install

PLATFORMS = [
    "x86_64-manylinux_2_28",
    "aarch64-manylinux_2_28",
    "aarch64-apple-darwin",
    "x86_64-apple-darwin",
]


def pins(text):
    lines = [line for line in text.splitlines() if not line.startswith("#")]
    return {(canonicalize_name(pin.name), str(pin.specifier)) for pin in map(Requirement, lines)}


@pytest.mark.parametrize("platform", PLATFORMS)
@pytest.mark.parametrize("python", ["3.11.5", "3.12", "3.13", "3.14"])
def test_all_that_is_installed_is_pinned_and_has_a_wheel(python, platform):
    command = [BIN / "uv", "pip", "compile", "pyproject.toml", "-", "--constraint=constraints.txt"]
    target = [f"--python-version={python}", f"--python-platform={platform}", "--only-binary=:all:"]
    done = subprocess.run(
        [*command, *target, "--no-header", "--no-annotate"],
        input="uv",  # The Makefile installs it first.
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert pins(done.stdout) - pins((ROOT / "constraints.txt").read_text()) == set()
