"""A clean environment outside the checkout, for a user who is not root."""

import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.commands import ROOT

_NOBODY = 65534
# What a machine may need to reach its package registries. Nothing else is passed on.
NETWORK = ("SSL_", "PIP_", "UV_", "REQUESTS_CA", "HTTP", "NO_PROXY")


@dataclass
class Account:
    home: Path

    def sh(self, script, check=True):
        variables = {name: v for name, v in os.environ.items() if name.upper().startswith(NETWORK)}
        variables |= {"HOME": str(self.home), "PATH": f"{self.home}/env/bin:/usr/bin:/bin"}
        someone = {"user": _NOBODY, "group": _NOBODY, "extra_groups": []}
        done = subprocess.run(
            ["sh", "-ec", script],
            cwd=self.home,
            env=variables,
            capture_output=True,
            text=True,
            **(someone if os.geteuid() == 0 else {}),
        )
        assert not check or done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    def install(self, source):
        if source == "wheel":
            build = [sys.executable, "-m", "build", "--outdir", self.home, ROOT]
            subprocess.run(build, check=True, capture_output=True)
            requirement = next(self.home.glob("*.whl"))
        else:
            subprocess.run(
                ["git", "clone", "-q", "--no-hardlinks", ROOT, self.home / "clone"], check=True
            )
            requirement = f"git+file://{self.home}/clone"
        shutil.copy(ROOT / "constraints.txt", self.home)
        if os.geteuid() == 0:
            subprocess.run(["chown", "-R", f"{_NOBODY}:{_NOBODY}", self.home], check=True)
        # Root's own Python may be in a folder that others cannot read.
        python = "/usr/bin/python3" if os.geteuid() == 0 else sys.executable
        self.sh(f"{python} -m venv env")
        self.sh(f"env/bin/pip install -q --no-compile -c constraints.txt {requirement}")
        self.sh("rm -rf clone")


@pytest.fixture
def account():
    with tempfile.TemporaryDirectory(prefix="schedlab-user-") as folder:
        Path(folder).chmod(0o755)
        account = Account(Path(folder))
        yield account
        account.sh("schedlab down", check=False)
