"""Feedback and reports, on a laptop and on a phone."""

import pytest
from nbgrader.converters import GenerateAssignment

from tests.browser.jupyter import barriers, screenshot
from tests.classroom.courses import Course
from tests.marking.notebooks import RIGHT

pytestmark = pytest.mark.browser
LONG_ID = "wolfeschlegelsteinhausenbergerdorff.hubert"


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    course = Course.new(tmp_path_factory.mktemp("teaching") / "course")
    course.configure("c.LateSubmissionPlugin.percent_per_day = 10")
    course.convert(GenerateAssignment)
    course.set_due_date("2029-12-31 09:00:00")
    wrong = {"bee": "cluster.run('bee')  # For now.", "count": "print('wide ' * 99); int('one')"}
    course.hand_in("ada", course.answered(RIGHT | wrong))
    course.grade()
    course.call("feedback", "tiny")
    course.hand_in(LONG_ID, course.answered(RIGHT))
    course.call("report", "tiny")
    course.call("report")
    return course


@pytest.mark.parametrize("path", ["reports/tiny", "reports/term", "feedback/ada/tiny/tiny"])
def test_a_page_passes_axe_and_fits_a_phone(page, course, path):
    page.route("http*://**", lambda route: route.abort())
    page.goto((course.root / f"{path}.html").as_uri())
    for theme, width in (("light", 1366), ("dark", 360)):
        page.emulate_media(color_scheme=theme)
        page.set_viewport_size({"width": width, "height": 768})
        screenshot(page, f"{path.replace('/', '-')}-{width}", full_page=True)
        found = barriers(page)
        assert found == [], "\n".join(found)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert "`" not in page.locator("body").inner_text()
