"""`schedlab kubectl`: the real one, on the practice cluster."""

import os

from schedlab.cli.output import say


def run_kubectl(arguments: list[str]) -> None:
    from schedlab.backends.home import Home
    from schedlab.backends.recovery import require_running

    home = Home.default()
    require_running(home, say)
    os.execv(home.kubectl, [str(home.kubectl), *arguments])
