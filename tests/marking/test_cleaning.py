import pytest
from nbconvert.filters import markdown2html

from schedlab.ui.picture import picture_css
from schedlab_grader.sandbox.cleaning import Outputs, inert_html, inert_markdown


@pytest.mark.parametrize(
    "source",
    [
        "<script>alert(1)</script>",
        "<img src=x onerror=alert(1)>",
        "[click](javascript:alert(1))",
        "[click][a]\n\n[a]: javascript:alert(1)",
        "```\n\n[click](javascript:alert(1))\n\n<script>\n```",
        "![](https://tracker.invalid/pixel.png)",
    ],
)
def test_markdown_neither_runs_nor_loads(source):
    html = markdown2html(inert_markdown(source, {}))
    assert not any(live in html for live in ("<script", 'src="', "<img src", 'href="javascript'))


def test_markdown_keeps_its_meaning():
    assert inert_markdown("Some *text*, and $x^2$.", {}) == "Some *text*, and $x^2$."
    source = "**If** `a < b`, ![shot](attachment:s.png)"
    html = markdown2html(inert_markdown(source, {"s.png": {"image/png": "AAAA"}}))
    assert "<strong>If</strong> <code>a &lt; b</code>" in html
    assert "data:image/png;base64,AAAA" in html


def test_html_keeps_only_the_courses_style_sheets():
    theirs = '<style>body{display:none}</style><b style="position:fixed" onclick="x()">hi</b>'
    html = inert_html(f"<style>{picture_css()}</style>{theirs}")
    assert picture_css() in html
    assert html.endswith(">hi</b>")
    assert not any(part in html for part in ("body{display", "position:fixed", "onclick"))


def test_a_flood_is_cut_but_the_error_and_the_value_after_it_are_kept():
    outputs = Outputs()
    for _ in range(500):
        outputs.add("stream", {"name": "stdout", "text": "x" * 10_000})
        outputs.add("display_data", {"data": {"text/html": "y" * 10_000, "image/svg+xml": "<svg>"}})
    outputs.add("execute_result", {"data": {"text/plain": "0.5"}})
    outputs.add("error", {"ename": "AssertionError", "evalue": "", "traceback": ["z" * 10**6]})
    assert len(str(outputs.of_cell)) < 400_000
    assert "was cut" in str(outputs.of_cell)
    assert "<svg>" not in str(outputs.of_cell)
    assert outputs.of_cell[-2].data == {"text/plain": "0.5"}
    assert outputs.of_cell[-1].ename == "AssertionError"
