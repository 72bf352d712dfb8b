"""The docs list each stock controller that the embedded backend leaves out."""

import re

from schedlab.backends.embedded.flags import CONTROLLER_MANAGER
from schedlab.backends.programs import tools
from tests.commands import DOCS, run


def test_each_controller_either_runs_or_is_listed():
    usage = run(tools.program("kube-controller-manager"), "--help").stdout
    stock = re.search(r"All controllers: (.*)", usage)[1].split(", ")
    page = (DOCS / "backends.md").read_text()
    table = re.search(r"(?s)## Controllers that(.*?)\n## ", page)[1]
    first_cells = "".join(re.findall(r"(?m)^\| (`.*?) \|", table))
    listed = [f"{name}-controller" for name in re.findall(r"`(.*?)`", first_cells)]
    assert sorted(listed + CONTROLLER_MANAGER["controllers"].split(",")) == sorted(stock)
