"""A lab on a small laptop, with a screen reader, and in both themes."""

import pytest
from playwright.sync_api import expect

from schedlab.rules.layout import HOSTNAME
from schedlab_grader.notebooks.build import OPENING_ID, build_notebook
from schedlab_grader.notebooks.handout import write_lab
from schedlab_grader.notebooks.source import find_lab
from schedlab_grader.practice.progress.start_page import START_PAGE, write_start_page
from tests.browser.jupyter import Lab, barriers, laptop_page, screenshot

pytestmark = pytest.mark.browser
SOURCE = find_lab("01-taints")
NOTEBOOK = "01-taints/01-taints.ipynb"
CELLS = build_notebook(SOURCE).cells
CELL = {cell.id: index for index, cell in enumerate(CELLS)}
(EXPERIMENT,) = (index for index, cell in enumerate(CELLS) if cell.source == "lab.experiment()")
SMALL = {"width": 1366, "height": 768}
SOLUTION = SOURCE.solution("bee-tolerates")
ONLY_OUTPUTS = """
.jp-Notebook:has(.jp-CodeCell) :is(.jp-MarkdownCell, .jp-mod-noOutputs, .jp-InputArea) {
    display: none !important;
}"""
SPRAY = "spray=mortein:NoSchedule"


@pytest.fixture(scope="module")
def opened(browser, server):
    write_lab(SOURCE, server.folder)
    write_start_page(server.folder)
    with laptop_page(browser) as page:
        page.set_viewport_size(SMALL)
        lab = Lab(page, server)
        lab.open(NOTEBOOK)
        lab.hide_sidebar()
        yield lab
        lab.shut_down_kernels()


@pytest.fixture
def lab(opened, cluster):
    opened.switch_to(NOTEBOOK)
    opened.run_cell(CELL[OPENING_ID])
    expect(opened.page.locator(".slb-dock .slb-link")).to_have_text("Live")
    return opened


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def answer_wrongly(lab):
    lab.run_cell(CELL["bee-tolerates-setup"])
    lab.run_cell(CELL["bee-tolerates-answer"], SOLUTION.replace("mortein", "mortien"))
    return lab.run_cell(CELL["bee-tolerates"])


def test_an_outcome_and_an_opened_fix_come_into_view(lab, cluster):
    dock = lab.page.locator(".slb-dock")
    outcome = dock.locator(".slb-outcome")
    answer_wrongly(lab)
    cluster.run("bare", node_selector={HOSTNAME: "node01"}, tolerations=[SPRAY])
    dock.get_by_role("button", name="bee Pending").click()
    dock.get_by_text("Smallest fix").click()
    expect(dock.locator(".sl-why details > div").first).to_be_in_viewport(ratio=0.99)
    expect(dock.locator(".sl-why-diff ins").last).to_be_in_viewport(ratio=0.99)
    screenshot(lab.page, "small-fix")

    dock.get_by_role("button", name="Controls and code").click()
    button(dock.locator(".slb-verbs"), "Drain").click()
    expect(dock.locator(".slb-go")).to_have_text("Drain")
    dock.locator(".slb-go").click()
    expect(outcome).to_contain_text("(tick force to lose them for ever)")
    expect(outcome).not_to_contain_text("=True")
    expect(outcome).to_be_in_viewport(ratio=0.99)
    screenshot(lab.page, "small-error")
    expect(dock.locator(".sl-why")).to_contain_text("cordoned")
    expect(dock.locator(".sl-why-diff")).to_be_visible()

    button(dock, f"Remove the taint {SPRAY} from node02").click()
    expect(outcome).to_contain_text("node/node02 untainted")
    expect(outcome).to_be_in_viewport(ratio=0.99)
    screenshot(lab.page, "small-result")


def test_a_fix_is_copied_from_the_board_and_from_a_cell(lab, cluster):
    answer_wrongly(lab)
    recipe, dock = cluster.explain("bee").recipe, lab.page.locator(".slb-dock")
    dock.get_by_role("button", name="bee Pending").click()
    for place in (dock, lab.run_cell(CELL["bee-tolerates-answer"], 'cluster.explain("bee")')):
        place.get_by_text("Smallest fix").click()
        for what, code in (("a cell", recipe.cell), ("a terminal", recipe.command)):
            copy = button(place, f"Copy the fix for {what}")
            copy.click()
            expect(copy).to_have_text("Copied")
            assert lab.page.evaluate("navigator.clipboard.readText()").strip() == code.strip()
    screenshot(lab.page, "small-copied")


def test_a_verdict_is_announced_and_each_view_passes_axe(lab, cluster):
    page, dock = lab.page, lab.page.locator(".slb-dock")
    told = page.locator("body > [role=status]")
    lab.run_cell(CELL["read-why-setup"])
    lab.run_cell(CELL["read-why-answer"], SOURCE.solution("read-why"))
    lab.run_cell(CELL["read-why"])
    expect(told).to_contain_text("Passed: 2 of 2 points")
    lab.run_cell(CELL["progress"])
    answer_wrongly(lab).get_by_text("Hint 1").click()
    expect(told).to_contain_text("Not right: 0 of 2 points bee should be Running")

    cluster.run("ant", tolerations=[SPRAY])
    cluster.wait()
    lab.run_cell(CELL["read-why-answer"], 'display(cluster.explain("ant"), cluster.nodes())')
    dock.get_by_role("button", name="bee Pending").click()
    dock.get_by_text("Smallest fix").click()
    dock.get_by_role("button", name="Controls and code").click()
    # axe judges the contrast only of what is on the screen.
    page.set_viewport_size({"width": 1366, "height": 2800})
    style = page.add_style_tag(content=ONLY_OUTPUTS)
    found = []
    for theme in ("Dark", "Light"):
        lab.set_theme(theme)
        found += barriers(page, ".slb-dock", ".jp-OutputArea-output")
        screenshot(page, f"outputs-{theme.lower()}")
        lab.switch_to(START_PAGE)
        expect(lab.notebook).to_contain_text("Continue with Lab 1")
        found += barriers(page, ".jp-NotebookPanel:not(.lm-mod-hidden) .jp-RenderedMarkdown")
        lab.switch_to(NOTEBOOK)
    style.evaluate("style => style.remove()")
    page.set_viewport_size(SMALL)
    assert found == [], "\n".join(found)


def test_an_experiment_follows_the_board_and_says_when_it_has_stopped(lab, cluster):
    dock, output = lab.page.locator(".slb-dock"), lab.run_cell(EXPERIMENT)
    stopped = output.get_by_text("Run this cell again")
    button(output, "Start").click()
    expect(stopped).to_be_hidden()
    for node in ("node01", "node03"):
        output.get_by_label(f"Spray {node}").check()
        expect(output).to_contain_text(f"node/{node} tainted")
    button(dock, f"Remove the taint {SPRAY} from node01").click()
    expect(output.get_by_label("Spray node01")).not_to_be_checked()
    output.get_by_label("Spray node03").uncheck()
    expect(output).to_contain_text("node/node03 untainted")
    assert not any(SPRAY in node["taints"] for node in cluster.nodes())
    screenshot(lab.page, "experiment")

    lab.save()
    lab.shut_down_kernels()
    lab.open(NOTEBOOK)
    output = lab.cells.nth(EXPERIMENT)
    error = output.get_by_text("Error displaying widget")
    expect(error).to_be_attached()
    expect(error).to_be_hidden()
    expect(output.get_by_text("Run this cell again")).to_be_visible()
    output.scroll_into_view_if_needed()
    screenshot(lab.page, "experiment-reopened")
