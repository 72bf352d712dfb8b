"""The static site, opened from disk."""

import sys

import pytest
from playwright.sync_api import expect

from schedlab_grader.notebooks.source import find_lab
from tests.commands import DOCS, run

pytestmark = [pytest.mark.browser, pytest.mark.cluster]
LAB = find_lab("01-taints")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    run(sys.executable, DOCS / "site/build.py", folder := tmp_path_factory.mktemp("site"), LAB.name)
    return folder


def test_a_search_leads_to_a_lesson_with_scenes_and_no_solutions(site, page):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((site / "index.html").as_uri())
    page.get_by_placeholder("Search").fill("wasp")
    page.keyboard.press("Enter")
    page.locator("#search-results a", has_text=LAB.title).first.click()
    expect(page.locator(".slb-picture")).to_have_count(len(LAB.exercises))
    text = "".join(page.locator("article").inner_text().split())
    assert "spray=mortein" in "".join(page.locator(".slb-picture").all_inner_texts())
    for key in ("wash-with-care", "mend-the-wasp"):
        assert "".join(LAB.solution(key).split()) not in text
    assert [url for url in asked if not url.startswith(("file:", "data:"))] == []


def test_no_page_is_wider_than_a_phone(site, page):
    page.set_viewport_size({"width": 375, "height": 700})
    pages = [site / "index.html", *site.glob("docs/**/*.html"), site / f"labs/{LAB.name}/lab.html"]
    assert len(pages) > 20
    for path in pages:
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, path.name
