"""`schedlab start`, then the first lab worked in the browser as a student would."""

import shutil

import pytest
from playwright.sync_api import expect

from schedlab.polling import poll
from schedlab_grader.notebooks.build import OPENING_ID, build_notebook
from schedlab_grader.notebooks.source import all_labs, find_lab
from tests.browser.jupyter import PATIENCE_SECONDS, jupyter_lab, screenshot
from tests.commands import BIN
from tests.compatibility.folders import release_1_folder
from tests.machine import leftovers

pytestmark = pytest.mark.browser
SOURCE = find_lab("01-taints")
CELL = {cell.id: index for index, cell in enumerate(build_notebook(SOURCE).cells)}


@pytest.fixture
def server(own_home, tmp_path):
    (tmp_path / "jupyter").mkdir()
    # The first lab is new, and the others are as release 1 wrote them.
    shutil.rmtree(release_1_folder(tmp_path / "notebooks") / "01-taints")
    command = [BIN / "schedlab", "start", tmp_path / "notebooks", "--"]
    with jupyter_lab(tmp_path, tmp_path / "jupyter", command=command) as running:
        yield running
    # The journal's writer ends by itself, once it sees that the cluster has gone.
    poll(lambda: not leftovers(own_home), PATIENCE_SECONDS)
    assert leftovers(own_home) == []


def test_from_the_start_page_to_a_running_bee(lab):
    page = lab.page
    lab.visit("")
    expect(page.locator(".jp-RenderedMarkdown table a")).to_have_count(len(all_labs()))
    expect(page.locator("#filebrowser")).to_be_hidden()
    expect(page.locator("#jp-main-dock-panel .lm-TabBar-tab")).to_have_text(["start-here.ipynb"])
    expect(page.get_by_text("There is an update to 02-tolerations").last).to_be_visible()
    assert "notebooks --update" in lab.server.log.read_text()
    screenshot(page, "start-page")
    page.get_by_role("link", name="Lab 1: Taints").click()
    page.wait_for_function("() => jupyterapp.shell.currentWidget.context.path.includes('01-')")
    expect(lab.cells.first).to_contain_text("Some nodes should not take just any pod")
    lab.wait_for_kernel()
    lab.run_cell(CELL[OPENING_ID])
    expect(page.locator(".slb-dock")).to_contain_text("controlplane")

    expect(lab.run_cell(CELL["bee-tolerates-setup"])).to_contain_text("mosquito")
    expect(lab.run_cell(CELL["bee-tolerates"])).to_contain_text("Unanswered")
    solution = SOURCE.solution("bee-tolerates")
    lab.run_cell(CELL["bee-tolerates-answer"], solution.replace("mortein", "mortien"))
    verdict = lab.run_cell(CELL["bee-tolerates"])
    expect(verdict).to_contain_text('Your toleration says "mortien": the value differs.')
    hint = verdict.get_by_text("It lines up with")
    expect(hint).to_be_hidden()
    verdict.get_by_text("Hint 1").click()
    expect(hint).to_be_visible()
    page.locator(".slb-dock").get_by_role("button", name="bee Pending").click()
    expect(page.locator(".slb-dock")).to_contain_text("the value differs")
    screenshot(page, "lab-wrong")

    expect(lab.run_cell(CELL["bee-tolerates-answer"], solution)).to_contain_text("replaced")
    expect(lab.run_cell(CELL["bee-tolerates"])).to_contain_text("Passed: 2 of 2 points")
    lab.set_theme("Dark")
    verdict.scroll_into_view_if_needed()
    screenshot(page, "lab-passed")

    # Nothing has been saved, and no cell of the start page has run.
    lab.switch_to("start-here.ipynb")
    expect(page.get_by_role("row", name="Lab 1: Taints")).to_contain_text("2 of 17")
    screenshot(page, "start-page-later")
    lab.switch_to("01-taints/01-taints.ipynb")
    lab.restart_kernel()
    expect(lab.run_cell(CELL["bee-tolerates"])).to_contain_text("Passed: 2 of 2 points")
    expect(verdict).not_to_contain_text("⚠")
    expect(lab.run_cell(CELL["progress"])).to_contain_text("Your progress: 2 of 17 points")
    screenshot(page, "lab-progress")

    lab.switch_to("start-here.ipynb")
    page.get_by_role("link", name="Lab 1: Taints, Exercise 5: A bee").click()
    expect(page.get_by_role("heading", name="Exercise 5: A bee")).to_be_in_viewport()
    assert (
        page.evaluate("() => [...jupyterapp.shell.widgets('main')][0].context.model.dirty") is False
    )
    expect(page.get_by_text("official Jupyter news")).to_have_count(0)
