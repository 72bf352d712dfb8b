"""Prints the board's figures in docs/contributors/performance.md.

Run `python -m tests.ui.measure_board`. It is no test.
"""

import os
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

import schedlab
from schedlab.api import paths
from schedlab.backends import lifecycle
from schedlab.ui.banner import Banner
from schedlab.ui.picture import cards_of, live_cards_html
from tests.browser import jupyter

CHANGES, PODS = 20, 300
# Notes when the first frame with each new label begins.
WATCH_THE_SCREEN = """() => {
    window.seen = {};
    const map = document.querySelector(".slb-map-pane");
    new MutationObserver(() => {
        const title = map.querySelector(".slb-label")?.title;
        requestAnimationFrame(() => (window.seen[title] ??= Date.now()));
    }).observe(map, { subtree: true, childList: true });
}"""


def report(cluster, page, scene):
    api, delays = cluster.connection.home.api(), []
    for change in range(CHANGES):
        value = f"{scene}-{change}"
        api.patch(paths.node("node01"), {"metadata": {"labels": {"probe": value}}})
        written = time.time() * 1000
        seen = page.wait_for_function(f"window.seen['label probe={value}']", polling=200)
        delays.append(seen.json_value() - written)
    snapshot, costs = cluster.snapshot(), []
    for _ in range(CHANGES):
        start = time.thread_time()
        live_cards_html(
            cards_of(snapshot), deadlines={}, chosen_nodes=[], open_pod=None, banner=Banner()
        )
        costs.append((time.thread_time() - start) * 1000)
    print(
        f"{scene}: median {statistics.median(delays):.0f} ms, slowest {max(delays):.0f} ms, "
        f"drawing {statistics.median(costs):.1f} ms of CPU, load {os.getloadavg()[0]:.1f}",
        flush=True,
    )


def measure(cluster, folder):
    opening = "import schedlab\nschedlab.board(schedlab.connect())"
    jupyter.write_notebook(folder / "board.ipynb", opening)
    with (
        jupyter.jupyter_lab(folder, folder / "private") as server,
        sync_playwright() as playwright,
        jupyter.laptop_page(jupyter.launch_chromium(playwright)) as page,
    ):
        lab = jupyter.Lab(page, server)
        lab.open("board.ipynb")
        lab.run_cell(0)
        expect(page.locator(".slb-link")).to_have_text("Live")
        page.evaluate(WATCH_THE_SCREEN)
        report(cluster, page, "empty")
        cluster.run("web", replicas=PODS)
        expect(page.locator(".slb-tally")).to_have_text(f"{PODS} Running", timeout=600_000)
        report(cluster, page, "full")
        jupyter.screenshot(page.locator(".slb-board"), "board-full")


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["SCHEDLAB_HOME"] = f"{folder}/home"
        cluster = schedlab.connect()
        try:
            measure(cluster, Path(folder))
        finally:
            lifecycle.down(cluster.connection.home)


if __name__ == "__main__":
    main()
