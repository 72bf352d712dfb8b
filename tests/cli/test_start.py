import os
import signal
import subprocess

from tests.commands import BIN
from tests.machine import leftovers

STUCK = """
import signal
signal.signal(signal.SIGTERM, signal.SIG_IGN)
print("serving", flush=True)
signal.pause()
"""


def test_ctrl_c_ends_a_jupyterlab_that_will_not_stop(own_home, tmp_path):
    (tmp_path / "jupyterlab.py").write_text(STUCK)
    with subprocess.Popen(
        [BIN / "schedlab", "start"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        stdout=subprocess.PIPE,
    ) as start:
        assert start.stdout.readline() == b"serving\n"
        start.send_signal(signal.SIGINT)
        assert start.wait(120) == 0
    assert leftovers(own_home) == []
