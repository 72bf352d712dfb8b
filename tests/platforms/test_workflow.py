"""The GitHub workflow cannot run here, but it can be read. This downloads from conda-forge."""

import subprocess

import pytest

from schedlab.backends.programs.platforms import this_platform
from schedlab.backends.programs.progress import download
from schedlab.backends.programs.sources import CondaPackage
from tests.commands import ROOT

pytestmark = pytest.mark.install


def test_actionlint_accepts_the_workflows(tmp_path):
    prefixes = {CondaPackage("actionlint", "1.7.12"): tmp_path / "lint"}
    download(prefixes, this_platform(), tmp_path / "scratch", lambda source: None)
    workflows = sorted(ROOT.glob(".github/workflows/*.yml"))
    command = [tmp_path / "lint/bin/actionlint", *workflows]
    done = subprocess.run(command, capture_output=True, text=True)
    assert workflows
    assert done.returncode == 0, done.stdout + done.stderr
