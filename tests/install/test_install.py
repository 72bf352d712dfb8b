import json
import re

import pytest

from tests.commands import ROOT

pytestmark = pytest.mark.install

START_AND_STOP = """
schedlab start work -- --no-browser --port=0 >start.log 2>&1 &
until grep -q Control-C start.log; do kill -0 $!; sleep 0.2; done
schedlab status --json
kill $!; wait $!
"""
GRADE = """
schedlab teach init course >/dev/null
cd course
nbgrader generate_assignment 01-taints
mkdir -p submitted/ada submitted/bob
cp -r ../solved/01-taints submitted/ada/
cp -r ../work/01-taints submitted/bob/
schedlab teach grade 01-taints
nbgrader generate_feedback 01-taints
"""


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_ordinary_user_installs_works_the_first_lab_and_grades_it(account, source):
    account.install(source)
    assert account.sh("id -u") != "0\n"
    assert json.loads(account.sh(START_AND_STOP))["running"] is True
    assert json.loads(account.sh("schedlab status --json"))["running"] is False
    assert {path.stem for path in account.home.glob("work/*/*.ipynb")} == {
        path.parent.name for path in ROOT.glob("labs/*/lab.md")
    }

    account.sh("schedlab labs solved --solutions")
    account.sh("jupyter execute --inplace solved/01-taints/01-taints.ipynb")
    worked = (account.home / "solved/01-taints/01-taints.ipynb").read_text()
    assert "Your progress: 17 of 17 points" in worked

    account.sh(GRADE)
    marks = account.sh("cd course; schedlab teach export")
    assert re.findall(r"(\w+),.*01-taints,(\d+),17,graded", marks) == [("ada", "17"), ("bob", "0")]
    assert re.search(r"ok +sandbox", account.sh("schedlab doctor"))
    assert not (account.home / ".kube").exists()
