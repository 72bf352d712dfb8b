"""A private JupyterLab, and a page that drives it as a person would."""

import json
import os
import secrets
import shutil
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlsplit

import nbformat
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from schedlab.files import read_json
from schedlab.polling import poll
from tests.commands import BIN

# Only a failing test waits this long.
PATIENCE_SECONDS = 120
SCREENSHOTS = Path(__file__).parents[2] / "screenshots"

_CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_SERVER_FLAGS = [
    "--allow-root",
    "--ip=127.0.0.1",
    "--port=0",
    "--LabApp.expose_app_in_browser=True",
    "--JupyterNotebookApp.expose_app_in_browser=True",
    "--LabApp.extension_manager=readonly",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
]
_NO_NEWS = {"apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False}}
_SETTINGS = {
    # Every cell is in the page, whether or not it has been scrolled to.
    "notebook-extension/tracker": {"windowingMode": "none"},
}


@dataclass(frozen=True)
class Server:
    url: str
    token: str
    folder: Path
    log: Path

    def address(self, path):
        return f"{self.url}{path}{'&' if '?' in path else '?'}token={self.token}"


def _newest_url(runtime):
    files = sorted(runtime.glob("jpserver-*.json"), key=lambda path: path.stat().st_mtime)
    return files and read_json(files[-1]).get("url")


@contextmanager
def jupyter_lab(folder, private, *, env=None, args=(), command=(BIN / "jupyter-lab",), opens=False):
    """Serve `folder` on a free loopback port. Settings, runtime files and the log go in `private`.

    The server and its kernels inherit this process's environment, with `env` on top.
    """
    # `schedlab start` has to see to the news itself.
    for name, values in (
        _SETTINGS if any(str(word).endswith("start") for word in command) else _SETTINGS | _NO_NEWS
    ).items():
        file = private / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(values))
    token, log, runtime = secrets.token_hex(16), private / "jupyter.log", private / "runtime"
    own = {
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "IPYTHONDIR": private / "ipython",
        "JUPYTER_CONFIG_DIR": private / "config",
        "JUPYTER_DATA_DIR": private / "data",
        "JUPYTER_RUNTIME_DIR": runtime,
        "JUPYTER_TOKEN": token,
        "JUPYTERLAB_SETTINGS_DIR": private / "settings",
        "JUPYTERLAB_WORKSPACES_DIR": private / "workspaces",
    }
    variables = {name: str(value) for name, value in (os.environ | own | (env or {})).items()}
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, *_SERVER_FLAGS, *([] if opens else ["--no-browser"]), *args],
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        # This line comes once the port is open. The file may be whole only later.
        poll(lambda: process.poll() is not None or "Control-C" in log.read_text(), PATIENCE_SECONDS)
        url = process.poll() is None and poll(lambda: _newest_url(runtime), PATIENCE_SECONDS)
        assert url, f"JupyterLab did not start:\n{log.read_text()}"
        yield Server(url, token, Path(folder), log)
    finally:
        process.terminate()
        # Jupyter never exits if it is stopped in the middle of reading a file.
        with suppress(subprocess.TimeoutExpired):
            process.wait(PATIENCE_SECONDS / 2)
        process.kill()


def launch_chromium(playwright):
    program = shutil.which("chromium")
    assert program, "The browser tests need `chromium` on PATH."
    return playwright.chromium.launch(executable_path=program, args=_CHROMIUM_FLAGS)


@contextmanager
def laptop_page(browser):
    """A page with a laptop's screen, and cookies of its own."""
    with browser.new_context(
        viewport={"width": 1440, "height": 900}, permissions=["clipboard-read", "clipboard-write"]
    ) as context:
        yield context.new_page()


def write_notebook(path, *sources):
    """A notebook with one code cell for each source."""
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)


def screenshot(target, name, **options):
    """Save a page or a locator as screenshots/NAME.png."""
    target.screenshot(path=SCREENSHOTS / f"{name}.png", **options)


def barriers(page, *selectors):
    """What breaks axe-core's WCAG 2.1 AA rules, in these parts or else in the whole page."""
    for selector in selectors:
        expect(page.locator(selector).filter(visible=True).first).to_be_visible()
    # A colour that is still fading in has the wrong contrast.
    page.wait_for_function(
        "() => document.getAnimations().every(one => one.playState !== 'running'"
        " || one.effect.getTiming().iterations === Infinity)"
    )
    # JupyterLab's body has no height, so axe would take all of its text to be clipped away.
    page.evaluate("() => { document.body.style.minHeight = '100vh' }")
    options = {
        "runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"],
        "resultTypes": ["violations"],
    }
    found = Axe().run(page, ", ".join(selectors) or "html", options).response
    assert "color-contrast" in [rule["id"] for rule in found["passes"]], "axe saw no text."
    return [
        f"{rule['id']}: {node['html'][:200]} {node['failureSummary']}"
        for rule in found["violations"]
        for node in rule["nodes"]
    ]


class Lab:
    """JupyterLab in one page. `requests` lists every address that the page has asked for."""

    def __init__(self, page, server):
        self.page, self.server = page, server
        self.requests, self.script_errors = [], []
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        expect.set_options(timeout=PATIENCE_SECONDS * 1000)
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("websocket", lambda socket: self.requests.append(socket.url))
        page.on("pageerror", lambda error: self.script_errors.append(error))
        page.on("dialog", lambda dialog: dialog.accept())  # "Leave this page?"

    @property
    def notebook(self):
        """The one in front. JupyterLab keeps the others in the page too."""
        current = self.page.evaluate("() => window.jupyterapp.shell.currentWidget.id")
        return self.page.locator(f"[id='{current}']")

    @property
    def cells(self):
        return self.notebook.locator(".jp-Cell")

    def foreign_requests(self):
        def is_foreign(address):
            return address.scheme not in ("blob", "data") and address.hostname != "127.0.0.1"

        return [url for url in self.requests if is_foreign(urlsplit(url))]

    def visit(self, path="lab?reset"):
        """Load JupyterLab itself, with nothing open."""
        self.page.goto(self.server.address(path))
        self._wait_for_app()

    def open(self, notebook):
        """Open a notebook, by its path within the served folder, and wait for its kernel."""
        self.visit(f"lab/tree/{quote(str(notebook))}?reset")
        self.wait_for_kernel()

    def reload(self):
        self.page.reload()
        self._wait_for_app()
        self.wait_for_kernel()

    def wait_for_kernel(self):
        self.page.wait_for_function(
            """() => {
                const panel = window.jupyterapp.shell.currentWidget;
                const kernel = panel?.sessionContext?.session?.kernel;
                return kernel?.connectionStatus === "connected" && kernel.info.then(() => true);
            }"""
        )

    def command(self, name, **arguments):
        """Run one of JupyterLab's commands, such as `docmanager:save`, to its end."""
        script = "async ([name, args]) => { await window.jupyterapp.commands.execute(name, args) }"
        self.page.evaluate(script, [name, arguments])

    def run_cell(self, index, source=None):
        """Run a cell to its end, first replacing its source if one is given. Returns its output."""
        self.page.evaluate(
            """([index, source]) => {
                const notebook = window.jupyterapp.shell.currentWidget.content;
                notebook.activeCellIndex = index;
                notebook.deselectAll();
                if (source !== null) notebook.activeCell.model.sharedModel.setSource(source);
            }""",
            [index, source],
        )
        self.command("notebook:run-cell")
        return self.cells.nth(index).locator(".jp-Cell-outputArea")

    def run_all(self):
        self.command("notebook:run-all-cells")

    def save(self):
        self.page.evaluate("() => window.jupyterapp.shell.currentWidget.context.save()")

    def switch_to(self, notebook):
        """Open a notebook in this page, or bring it to the front."""
        self.command("docmanager:open", path=str(notebook))
        script = "path => window.jupyterapp.shell.currentWidget?.context?.path === path"
        self.page.wait_for_function(script, arg=str(notebook))
        self.wait_for_kernel()

    def restart_kernel(self):
        self.page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        self.wait_for_kernel()

    def shut_down_kernels(self):
        self.page.evaluate("() => window.jupyterapp?.serviceManager.sessions.shutdownAll()")

    def hide_sidebar(self):
        self.page.evaluate("() => window.jupyterapp.shell.collapseLeft()")

    def set_theme(self, theme):
        """`Light` or `Dark`. The server remembers it."""
        name = f"JupyterLab {theme}"
        self.command("apputils:change-theme", theme=name)
        expect(self.page.locator("body")).to_have_attribute("data-jp-theme-name", name)
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)

    def _wait_for_app(self):
        self.page.wait_for_function("() => window.jupyterapp?.restored.then(() => true)")
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)
