"""Chromium, and a JupyterLab whose kernels use the tests' shared cluster."""

import pytest
from playwright.sync_api import sync_playwright

from tests.browser.jupyter import Lab, jupyter_lab, laptop_page, launch_chromium


# Not for the whole session: Playwright keeps an event loop running, which other tests would meet.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        chromium = launch_chromium(playwright)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    with laptop_page(browser) as page:
        yield page


@pytest.fixture(scope="module")
def server(tmp_path_factory, shared_home):
    """JupyterLab in an empty folder. A module that needs another kind overrides this fixture."""
    folder, private = tmp_path_factory.mktemp("notebooks"), tmp_path_factory.mktemp("jupyter")
    with jupyter_lab(folder, private, env={"SCHEDLAB_HOME": shared_home.root}) as running:
        yield running


@pytest.fixture
def lab(page, server):
    lab = Lab(page, server)
    yield lab
    lab.shut_down_kernels()
