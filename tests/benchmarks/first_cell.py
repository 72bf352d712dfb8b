"""From running a lab's first cell to a drawn board, under `schedlab start`. Needs Chromium."""

import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.browser.jupyter import Lab, jupyter_lab, laptop_page, launch_chromium

FIRST_CODE_CELL = """() => jupyterapp.shell.currentWidget.content.widgets
    .findIndex(cell => cell.model.type === "code")"""
IS_DRAWN = """() => [...document.querySelectorAll(".slb-board")]
    .some(board => board.offsetWidth && board.innerText.includes("node03"))"""


def first_cell(release, reading_seconds=0):
    """In a new browser, with nothing cached, and a kernel that has just started."""
    folder = Path(tempfile.mkdtemp(dir=release.folder))
    command = [release.bin / "schedlab", "start", folder / "notebooks", "--"]
    with (
        jupyter_lab(folder, folder, env=release.variables(), command=command) as server,
        sync_playwright() as playwright,
        launch_chromium(playwright) as browser,
        laptop_page(browser) as page,
    ):
        lab = Lab(page, server)
        lab.open("01-taints/01-taints.ipynb")
        index = page.evaluate(FIRST_CODE_CELL)
        time.sleep(reading_seconds)
        start = time.perf_counter()
        lab.run_cell(index)
        page.wait_for_function(IS_DRAWN)
        return time.perf_counter() - start
