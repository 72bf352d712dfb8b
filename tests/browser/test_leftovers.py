"""The live check's warnings rest on what JupyterLab itself tells the kernel about its cells."""

import nbformat
import pytest
from playwright.sync_api import expect

from schedlab_grader.notebooks.build import OPENING_ID, build_notebook
from schedlab_grader.notebooks.source import find_lab
from tests.browser.jupyter import screenshot

pytestmark = pytest.mark.browser
SOURCE = find_lab("08-spread")


def test_a_corrected_cell_is_told_what_its_first_run_left(lab, server, cluster):
    notebook = build_notebook(SOURCE)
    # As an instructor would delete the first exercise.
    notebook.cells = [cell for cell in notebook.cells if not cell.id.startswith("room-for-one")]
    nbformat.write(notebook, server.folder / "08-spread.ipynb")
    cell = {found.id: index for index, found in enumerate(notebook.cells)}
    lab.open("08-spread.ipynb")
    lab.hide_sidebar()
    lab.run_cell(cell[OPENING_ID])

    solution = SOURCE.solution("zones-and-hosts")
    lab.run_cell(cell["zones-and-hosts-setup"])
    lab.run_cell(cell["zones-and-hosts-answer"], solution.replace("hostname", "hostName"))
    lab.run_cell(cell["zones-and-hosts-answer"], solution)
    verdict = lab.run_cell(cell["zones-and-hosts"])
    expect(verdict).to_contain_text("Not right")
    expect(verdict).to_contain_text("have no label kubernetes.io/hostName")
    warning = verdict.get_by_text("Run the set-up cell again")
    expect(warning).to_contain_text("Before you edited it, a cell changed the Deployment shop.")
    screenshot(verdict, "lab-leftover")

    for name in ("zones-and-hosts-setup", "zones-and-hosts-answer", "zones-and-hosts"):
        lab.run_cell(cell[name])
    expect(verdict).to_contain_text("Passed: 2 of 2 points")
    expect(verdict).not_to_contain_text("⚠")

    lab.run_cell(cell["spread-over-zones-setup"])
    wider = SOURCE.solution("spread-over-zones").replace("maxSkew: 1", "maxSkew: 2")
    lab.run_cell(cell["spread-over-zones-answer"], wider)
    verdict = lab.run_cell(cell["spread-over-zones"])
    expect(verdict).to_contain_text("the first 2 pods could be placed with 2 in east, 0 in west")
    screenshot(verdict, "lab-counterexample")

    progress = lab.run_cell(cell["progress"])
    expect(progress.locator("tbody tr").first).to_contain_text("2. Spread over the zones")
    screenshot(progress, "lab-renumbered")
