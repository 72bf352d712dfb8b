"""The board beside a lab, through what students do to their tabs, kernels and pages."""

from itertools import pairwise

import pytest
from playwright.sync_api import expect

from schedlab_grader.notebooks.build import OPENING_ID, build_notebook
from schedlab_grader.notebooks.handout import write_lab
from schedlab_grader.notebooks.source import find_lab
from schedlab_grader.practice.progress.start_page import START_PAGE, write_start_page
from tests.browser.jupyter import Lab, laptop_page, screenshot

pytestmark = pytest.mark.browser
FIRST, SEVENTH = find_lab("01-taints"), find_lab("07-pod-affinity")
CELL = {
    cell.id: index
    for lab in (SEVENTH, FIRST)
    for index, cell in enumerate(build_notebook(lab).cells)
}
MISSPELT = FIRST.solution("bee-tolerates").replace("mortein", "mortien")
# anywidget waits two seconds for a script. Throttling alone passes that only on some machines.
SLOW_SCRIPTS = """
const Original = Blob;
window.Blob = class extends Original {
  constructor(parts = [], options = {}) {
    const wait = "await new Promise((done) => setTimeout(done, 2500));";
    super(options.type === "text/javascript" ? [wait, ...parts] : parts, options);
  }
};"""


def path_of(source):
    return f"{source.name}/{source.name}.ipynb"


class Dock:
    def __init__(self, page):
        self.root = page.locator(".slb-dock")
        self.link = self.root.locator(".slb-link")
        self.banner = self.root.get_by_role("region", name="Current exercise")
        self.tabs = page.locator(".lm-TabBar-tab", has_text="Cluster")
        self.opener = page.locator("body > .slb-opener")

    def card(self, name):
        return self.root.get_by_role("group", name=name, exact=True)

    def pod(self, name):
        return self.root.get_by_role("button", name=name)

    def follows(self, cluster, label):
        """There is one board, and it is not a leftover."""
        cluster.label("node03", f"{label}=yes")
        expect(self.card("node03")).to_contain_text(label)
        expect(self.tabs).to_have_count(1)
        expect(self.root.page.locator(".slb-board")).to_have_count(1)


@pytest.fixture(scope="module")
def opened(browser, server):
    for source in (FIRST, SEVENTH):
        write_lab(source, server.folder)
    with laptop_page(browser) as page:
        lab = Lab(page, server)
        lab.open(path_of(FIRST))
        lab.hide_sidebar()
        yield lab
        lab.shut_down_kernels()


@pytest.fixture
def dock(opened, cluster):
    opened.switch_to(path_of(FIRST))
    opened.run_cell(CELL[OPENING_ID])
    dock = Dock(opened.page)
    dock.follows(cluster, "ready")
    return dock


@pytest.mark.parametrize("size", [(1024, 700), (1440, 900)], ids=str)
def test_the_nodes_the_tray_and_why_are_in_view_beside_a_failed_check(opened, dock, size):
    page = opened.page
    page.set_viewport_size({"width": size[0], "height": size[1]})
    opened.run_cell(CELL["bee-tolerates-setup"])
    expect(dock.banner).to_contain_text("Exercise 5: A bee")
    opened.run_cell(CELL["bee-tolerates-answer"], f"# My try\n{MISSPELT}")
    opened.run_cell(CELL["bee-tolerates"])
    expect(dock.banner).to_contain_text("Not right: 0 of 2 points. bee should be Running")
    expect(dock.pod("bee Pending")).to_have_attribute("data-marked", "")
    expect(dock.card("node02")).to_have_attribute("data-marked", "")
    expect(dock.pod("mosquito Pending")).not_to_have_attribute("data-marked", "")

    dock.pod("bee Pending").click()
    why = dock.root.get_by_text("bee is Pending: it fits on no node")
    for part in (dock.banner, *map(dock.card, ("controlplane", "node03", "Pending")), why):
        expect(part).to_be_in_viewport(ratio=0.99)
    lesson = opened.notebook.bounding_box()
    board = dock.root.bounding_box()
    assert lesson["x"] + lesson["width"] <= board["x"]
    assert lesson["width"] > board["width"] >= 360
    diagram = page.locator("pre", has_text="the pod's spec")
    assert diagram.evaluate("pre => pre.scrollWidth <= pre.clientWidth")
    screenshot(page, f"dock-{size[0]}")

    code, fold = dock.root.get_by_label("Python code"), dock.pod("Controls and code")
    expect(code).to_be_hidden()
    fold.click()
    expect(code).to_be_visible()
    fold.click()
    expect(dock.root.locator(".slb-go")).to_be_hidden()

    opened.run_cell(CELL["bee-tolerates-answer"], FIRST.solution("bee-tolerates"))
    opened.run_cell(CELL["bee-tolerates"])
    expect(dock.banner).to_contain_text("Passed: 2 of 2 points")
    expect(dock.root.locator("[data-marked]")).to_have_count(0)


def test_the_first_cell_again_keeps_one_panel_the_keyboard_and_the_exercise(opened, dock, cluster):
    opened.run_cell(CELL["bee-tolerates-setup"])
    opened.run_cell(CELL["bee-tolerates-answer"], FIRST.solution("bee-tolerates"))
    dock.tabs.locator(".lm-TabBar-tabCloseIcon").click()
    opened.cells.nth(CELL[OPENING_ID]).locator(".jp-InputPrompt").click()
    opened.page.keyboard.press("Shift+Enter")
    expect(dock.banner).to_contain_text("Exercise 5")
    expect(opened.page.locator(".jp-Notebook:focus-within")).to_have_count(1)
    opened.run_cell(CELL[OPENING_ID])
    expect(opened.run_cell(CELL["bee-tolerates"])).to_contain_text("Passed")
    dock.follows(cluster, "again")


def test_a_closed_panel_stays_closed_until_it_is_asked_for(opened, dock, cluster):
    expect(dock.opener).to_be_hidden()
    dock.tabs.locator(".lm-TabBar-tabCloseIcon").click()
    opened.run_cell(CELL["read-why-setup"])
    expect(dock.opener).to_be_in_viewport()
    expect(dock.tabs).to_have_count(0)
    dock.opener.click()
    expect(dock.banner).to_contain_text("Exercise 4")
    dock.follows(cluster, "back")


def test_after_a_restart_three_cells_bring_back_the_board_and_pass(opened, dock, cluster):
    opened.restart_kernel()
    expect(dock.root).to_contain_text("The board has stopped")
    opened.run_cell(CELL["bee-tolerates-setup"])
    opened.run_cell(CELL["bee-tolerates-answer"], FIRST.solution("bee-tolerates"))
    verdict = opened.run_cell(CELL["bee-tolerates"])
    expect(verdict).to_contain_text("Passed: 2 of 2 points")
    expect(verdict).not_to_contain_text("⚠")
    expect(dock.banner).to_contain_text("Passed")
    dock.follows(cluster, "restarted")


def test_two_labs_share_the_panel_through_a_reload(opened, dock, cluster):
    dock.pod("Events").click()  # A click on the board must not make the next lab open over it.
    opened.switch_to(path_of(SEVENTH))
    opened.run_cell(CELL["hard-and-soft-setup"])
    expect(dock.banner).to_contain_text("Lab 7")
    expect(dock.banner).to_be_in_viewport()
    dock.follows(cluster, "two")
    opened.save()
    opened.switch_to(path_of(FIRST))
    opened.run_cell(CELL["read-why-setup"])
    expect(dock.banner).to_contain_text("Lab 1")

    opened.save()
    opened.page.wait_for_function(
        """async () => {
            const { data } = await jupyterapp.serviceManager.workspaces.fetch("default");
            const { current, dock } = data["layout-restorer:data"]?.main ?? {};
            return current?.includes("01-taints") && JSON.stringify(dock).includes("07-pod");
        }"""
    )
    opened.reload()
    expect(dock.banner).to_contain_text("Exercise 4: Read why")
    dock.follows(cluster, "reloaded")

    close = (
        "name => [...jupyterapp.shell.widgets('main')].find(w => w.title.label === name).dispose()"
    )
    opened.page.evaluate(close, "07-pod-affinity.ipynb")
    dock.follows(cluster, "alone")
    opened.page.evaluate(close, "01-taints.ipynb")
    expect(dock.tabs).to_have_count(0)
    expect(dock.opener).to_be_hidden()


def test_notebook_7_has_no_dock_and_shows_the_board_in_its_cell(page, server, cluster):
    notebook = write_lab(FIRST, server.folder / "classic")[0].relative_to(server.folder)
    lab = Lab(page, server)
    page.goto(server.address(f"notebooks/{notebook}"))
    page.wait_for_function("() => window.jupyterapp")
    lab.wait_for_kernel()
    expect(page.locator(".jp-Notebook-ExecutionIndicator")).to_have_attribute("data-status", "idle")
    page.locator(".jp-CodeCell .jp-InputPrompt").first.click()
    page.keyboard.press("Control+Enter")
    board = page.locator(".jp-Cell .slb-board")
    expect(board.locator(".slb-go")).to_be_visible()
    cluster.run("bee")
    expect(board.get_by_role("button", name="bee Running")).to_be_visible()
    screenshot(page, "notebook-7")


def test_on_a_slow_small_laptop_the_first_draw_has_its_nodes_and_room(lab, server, cluster):
    lab.page.add_init_script(SLOW_SCRIPTS)
    lab.page.set_viewport_size({"width": 1024, "height": 700})
    path = write_lab(FIRST, server.folder / "slow")[0].relative_to(server.folder)
    lab.open(path)
    lab.page.evaluate("() => jupyterapp.shell.activateById('filebrowser')")
    devtools = lab.page.context.new_cdp_session(lab.page)
    devtools.send("Emulation.setCPUThrottlingRate", {"rate": 4})
    lab.run_cell(CELL[OPENING_ID])
    dock = Dock(lab.page)
    dock.follows(cluster, "slow")
    expect(lab.page.locator("#filebrowser")).to_be_hidden()
    why = dock.root.get_by_text("Click a pod to see why")
    expect(why).to_be_attached()
    screenshot(lab.page, "dock-slow")
    parts = [dock.banner, dock.card("node03"), dock.card("Pending"), why, dock.pod("Events")]
    boxes = [part.bounding_box() for part in parts]
    for upper, lower in pairwise(boxes):
        assert 0 < upper["height"] <= lower["y"] - upper["y"]
    expect(why).to_be_in_viewport(ratio=0.99)
    expect(dock.root.get_by_label("Timeline")).to_be_hidden()

    devtools.send("Emulation.setCPUThrottlingRate", {"rate": 1})
    write_start_page(server.folder / "slow")
    lab.switch_to(f"slow/{START_PAGE}")
    lab.switch_to(path)
    lab.run_cell(CELL["bee-tolerates-setup"])
    lab.run_cell(CELL["bee-tolerates-answer"], MISSPELT)
    lab.switch_to(f"slow/{START_PAGE}")
    expect(lab.notebook).to_contain_text("Continue with Lab 1: Taints, Exercise 5")
