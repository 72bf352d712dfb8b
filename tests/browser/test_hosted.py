"""The scripts of the dev container and of Binder, run outside any container."""

import json
import os
import subprocess

import pytest
from playwright.sync_api import expect

from schedlab.polling import poll
from schedlab_grader.practice.progress.start_page import START_PAGE
from tests.browser.jupyter import PATIENCE_SECONDS, Lab, jupyter_lab, screenshot
from tests.commands import BIN, ROOT

pytestmark = pytest.mark.browser


@pytest.fixture
def clone(tmp_path):
    """As much of one as the scripts use."""
    folder = tmp_path / "clone"
    (folder / ".binder").mkdir(parents=True)
    (folder / ".binder/start").symlink_to(ROOT / ".binder/start")
    (folder / ".devcontainer").symlink_to(ROOT / ".devcontainer")
    return folder


def expect_the_start_page(page):
    expect(page.locator(".jp-Notebook").get_by_role("link", name="Taints").first).to_be_visible()
    assert page.evaluate("() => jupyterapp.shell.currentWidget.context.path") == START_PAGE


def test_binder_opens_on_the_start_page(page, own_home, clone, tmp_path):
    # As BinderHub's spawner gives them, each under its old name and its new one.
    settings = ["base_url=/user/visitor/", "trust_xheaders=True", "default_url=/lab"]
    options = [f"--{app}App.{one}" for app in ("Notebook", "Server") for one in settings]
    command = [clone / ".binder/start", "python3", "-c", "import os\nos.execvp(...)"]
    with jupyter_lab(clone, tmp_path, command=command, args=options) as server:
        assert server.url.endswith("/user/visitor/")
        Lab(page, server).visit("")
        expect_the_start_page(page)
        screenshot(page, "binder")
        assert own_home.is_running()
    assert not own_home.is_running()


def test_binder_runs_any_other_command_as_it_is():
    done = subprocess.run([ROOT / ".binder/start", "echo", "--help me"], capture_output=True)
    assert done.stdout == b"--help me\n"


def test_the_dev_container_hands_the_start_page_to_the_editors_browser(
    page, own_home, clone, tmp_path
):
    attach = json.loads((clone / ".devcontainer/devcontainer.json").read_text())[
        "postAttachCommand"
    ]
    opener, opened = tmp_path / "opener", tmp_path / "opened"
    opener.write_text(f'#!/bin/sh\necho "$1" >{opened}.new && mv {opened}.new {opened}\n')
    opener.chmod(0o755)
    variables = {"BROWSER": str(opener), "TMPDIR": str(tmp_path), "CODESPACE_NAME": "ours"}
    variables["GITHUB_CODESPACES_PORT_FORWARDING_DOMAIN"] = "example.test"
    with jupyter_lab(clone, tmp_path, env=variables, command=attach.split(), opens=True) as server:
        assert poll(opened.exists, PATIENCE_SECONDS)
        variables["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"
        subprocess.run(attach.split(), cwd=clone, env=os.environ | variables, check=True)
        assert own_home.is_running()

        Lab(page, server)
        page.goto(opened.read_text())
        expect_the_start_page(page)
        origin = "https://ours-8888.example.test"
        answer = page.request.get(server.address("api/status"), headers={"Origin": origin})
        assert answer.headers["access-control-allow-origin"] == origin
