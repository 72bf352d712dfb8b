"""A JupyterHub on one Linux machine, with schedlab installed in the hub's own environment."""

import os
import sys
from pathlib import Path

c = get_config()  # noqa: F821

SHARED = Path(os.environ.get("COURSE_SHARED", "/srv/schedlab"))

c.Authenticator.allow_all = True  # Anyone with an account on this machine.
c.Spawner.notebook_dir = "~"
c.Spawner.http_timeout = 120
c.Spawner.environment = {
    "PATH": f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin",
    # One copy of the programs, which students can read but not change.
    "SCHEDLAB_CACHE": str(SHARED / "tools"),
    # Holds nbgrader_config.py, which names the exchange.
    "JUPYTER_CONFIG_PATH": str(SHARED / "etc"),
}
# A student's cluster starts with their first lab cell, and ends when this process does.
c.Spawner.cmd = ["sh", "-c", 'export SCHEDLAB_OWNER=$$; exec jupyterhub-singleuser "$@"', "sh"]
