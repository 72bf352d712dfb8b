"""The tool cache fixes itself. These tests download from conda-forge."""

import os
import shutil
import signal
import socket
import subprocess

import pytest

from schedlab.backends.choice import PROGRAMS
from schedlab.backends.programs import tools
from tests.commands import BIN, schedlab


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """A copy of the filled cache."""
    monkeypatch.delenv("SCHEDLAB_BIN", raising=False)
    tools.install(PROGRAMS["embedded"])
    shutil.copytree(tools.cache_folder(), tmp_path / "cache", symlinks=True)
    monkeypatch.setenv("SCHEDLAB_CACHE", str(tmp_path / "cache"))
    yield tmp_path / "cache"
    shutil.rmtree(tmp_path / "cache")


def cut_short(path):
    os.truncate(path, 1000)


def scramble(path):
    with path.open("r+b") as file:
        file.write(b"garbage")


@pytest.mark.parametrize("damage", [cut_short, scramble])
def test_a_corrupt_program_is_diagnosed_and_fetched_again(own_home, cache, damage):
    damage(tools.program("etcd"))
    assert "corrupt: etcd" in schedlab("doctor", check=False).stdout
    assert "Fetching etcd" in schedlab("up").stderr
    assert tools.damaged(PROGRAMS["embedded"], thorough=True) == []


def test_ctrl_c_during_a_download_leaves_the_cache_usable(own_home, cache):
    tools.program("etcd").unlink()
    # A proxy that never answers holds the download open for as long as the test needs.
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        proxy.settimeout(120)
        stalled = {"https_proxy": f"http://127.0.0.1:{proxy.getsockname()[1]}", "no_proxy": ""}
        stalled |= {name.upper(): value for name, value in stalled.items()}
        with (
            subprocess.Popen(
                [BIN / "schedlab", "install"],
                env=os.environ | stalled,
                stderr=subprocess.PIPE,
                text=True,
            ) as install,
            proxy.accept()[0],
        ):
            install.send_signal(signal.SIGINT)
            assert "Traceback" not in install.communicate()[1]
    assert install.returncode == 130
    assert not (cache / "downloads").exists()
    schedlab("install")
    assert tools.damaged(PROGRAMS["embedded"], thorough=True) == []
