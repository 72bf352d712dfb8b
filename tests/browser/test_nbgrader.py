"""One assignment, from release to feedback, through nbgrader's own JupyterLab pages."""

from datetime import UTC, datetime, timedelta

import nbformat
import pytest
from playwright.sync_api import expect

from tests.browser.jupyter import PATIENCE_SECONDS, jupyter_lab, screenshot
from tests.classroom.courses import Course
from tests.marking.notebooks import RIGHT, answered

pytestmark = pytest.mark.browser
RULE = "c.LateSubmissionPlugin.percent_per_day = 10"


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    course = Course.new(tmp_path_factory.mktemp("teaching") / "course")
    course.configure(RULE)
    return course


@pytest.fixture(scope="module")
def server(course, tmp_path_factory):
    """One person plays both parts, as an instructor who tries the course does."""
    with jupyter_lab(course.root, tmp_path_factory.mktemp("jupyter")) as running:
        yield running


def press(frame, column):
    """Press the tiny lab's button in one of the Formgrader's columns, and see it succeed."""
    frame.locator("tr", has_text="tiny").locator(f".{column} a").click()
    succeed(frame)


def wait_for_the_slide(dialog):
    """A dialog ignores its buttons while it slides in."""
    dialog.evaluate("node => Promise.all(node.getAnimations({subtree: true}).map(a => a.finished))")


def succeed(frame):
    dialog = frame.locator("#success-modal, #error-modal")
    expect(dialog).to_be_visible(timeout=5 * PATIENCE_SECONDS * 1000)
    assert dialog.get_attribute("id") == "success-modal", dialog.inner_text()
    wait_for_the_slide(dialog)
    dialog.get_by_role("button", name="Close").last.click()
    expect(frame.locator(".modal-backdrop")).to_have_count(0)


def test_release_submit_autograde_and_feedback(lab, course):
    page = lab.page
    lab.visit()
    lab.command("nbgrader:open-formgrader")
    formgrader = page.frame_locator("iframe[src*=formgrader]")
    press(formgrader, "assign")
    press(formgrader, "release")

    lab.command("nbgrader:open-assignment-list")
    page.locator("#released_assignments_list").get_by_role("button", name="Fetch").click()
    submit = page.locator("#fetched_assignments_list").get_by_role("button", name="Submit")
    expect(submit).to_be_visible()
    path = course.root / "tiny" / "tiny.ipynb"
    nbformat.write(answered(RIGHT | {"bee": "cluster.run('bee')"}, nbformat.read(path, 4)), path)
    submit.click()
    handed_in = page.locator("#submitted_assignments_list")
    expect(handed_in).to_contain_text("tiny")

    lab.command("nbgrader:open-formgrader")
    press(formgrader, "collect")
    formgrader.locator("tr", has_text="tiny").locator(".num-submissions a").click()
    formgrader.locator("td.autograde a").click()
    succeed(formgrader)
    expect(formgrader.locator("td.score")).to_have_text("5 / 7")
    for column in ("generate-feedback", "release-feedback"):
        formgrader.locator(f"td.{column} a").click()
        succeed(formgrader)
    screenshot(page, "formgrader")

    lab.command("nbgrader:open-assignment-list")
    handed_in.get_by_role("button", name="Fetch Feedback").click()
    expect(handed_in).to_contain_text("view feedback")
    (feedback,) = course.root.glob("tiny/feedback/*/tiny.html")
    reader = page.context.new_page()
    reader.route("http*://**", lambda route: route.abort())
    reader.set_content(feedback.read_text())
    wrong = reader.locator(".schedlab-result", has_text="bee should be Running")
    expect(wrong).to_contain_text("spray=mortein:NoSchedule")
    expect(wrong.get_by_role("group", name="Pending")).to_contain_text("bee")
    screenshot(reader, "feedback", full_page=True)
    reader.close()
    late_and_revised(lab, course, formgrader)


def late_and_revised(lab, course, formgrader):
    """The due date turns out to have been yesterday, a mark is raised, and the points change."""
    page, (released,) = lab.page, course.root.glob("exchange/*/feedback/*.html")
    lab.command("nbgrader:open-formgrader")
    formgrader.get_by_role("link", name="Manage Assignments").click()
    formgrader.locator("tr", has_text="tiny").locator(".edit a").click()
    due = datetime.now(UTC) - timedelta(hours=30.5)
    formgrader.locator("input.modal-duedate").fill(f"{due:%Y-%m-%dT%H:%M}")
    wait_for_the_slide(formgrader.locator("#edit-assignment-modal"))
    with page.expect_response(lambda response: response.request.method == "PUT"):
        formgrader.get_by_role("button", name="Save").click()
    expect(formgrader.locator(".modal-backdrop")).to_have_count(0)
    assert not released.exists()
    course.call("update", "tiny", "--drop", "spray", "--points", "count=8")
    formgrader.get_by_role("link", name="Manual Grading").click()
    for _ in range(2):
        formgrader.get_by_role("link", name="tiny", exact=True).click()
    expect(formgrader.locator("td.score")).to_have_text("6.4 / 10")
    expect(formgrader.locator(".alert.schedlab")).to_contain_text("after its late penalty")
    expect(formgrader.locator(".alert.schedlab")).not_to_contain_text("6.4")
    screenshot(page, "formgrader-late")
    formgrader.get_by_role("link", name="Submission #1").click()
    expect(formgrader.locator(".schedlab-progress")).to_contain_text("6.4 of 10 points")
    expect(formgrader.locator("input.score")).to_have_count(2)
    expect(formgrader.locator("input#bee")).to_have_attribute("placeholder", "0")
    with page.expect_response(lambda response: response.request.method == "PUT"):
        formgrader.locator("input#bee").fill("1")
        formgrader.locator("input#bee").blur()
    screenshot(page, "formgrader-marking")

    formgrader.get_by_role("link", name="Manual Grading").click()
    formgrader.get_by_role("link", name="Manage Assignments").click()
    formgrader.locator("tr", has_text="tiny").locator(".num-submissions a").click()
    expect(formgrader.locator("td.score")).to_have_text("7.2 / 10")
    expect(formgrader.locator(".alert.schedlab")).to_contain_text("7.2 in all: 1 d 6 h late")
    formgrader.locator("td.release-feedback a").click()
    succeed(formgrader)
    expect(formgrader.locator("td.score")).to_have_text("7.2 / 10")
    screenshot(page, "formgrader-revised")
    assert "(Score: 7.2 / 10)" in released.read_text()
    assert list(course.marks().values()) == [7.2]

    config = course.root / "nbgrader_config.py"
    config.write_text(config.read_text().removesuffix(f"{RULE}\n"))
    formgrader.locator("td.release-feedback a").click()
    succeed(formgrader)
    assert "(Score: 9 / 10)" in released.read_text()
