"""A drill from the start page, and an exam, as a student does them."""

import re
import shutil

import nbformat
import pytest
from nbgrader.converters import GenerateAssignment
from playwright.sync_api import expect

from schedlab_grader.drills.record import record_path
from schedlab_grader.notebooks.drills_page import write_drills_page
from schedlab_grader.notebooks.handout import write_lab
from schedlab_grader.notebooks.source import find_lab
from schedlab_grader.practice.progress.start_page import START_PAGE, write_start_page
from tests.browser.jupyter import PATIENCE_SECONDS, screenshot
from tests.classroom.courses import Course
from tests.exams.sitting import solutions_of
from tests.marking.notebooks import place_of

pytestmark = pytest.mark.browser
START, ANSWER, CHECK, HELP = 1, 3, 4, 6


def test_a_drill_beside_the_board(lab, server, shared_home):
    write_lab(find_lab("02-tolerations"), server.folder)
    write_drills_page(server.folder)
    write_start_page(server.folder)
    lab.open(START_PAGE)
    lab.hide_sidebar()
    lab.notebook.get_by_role("link", name="Drills").click()
    expect(lab.page.get_by_role("heading", name="Your record")).to_be_attached()
    lab.wait_for_kernel()
    start = lab.cells.nth(START).locator(".cm-content").inner_text()
    start = start.replace("start()", 'start("admit-one-app")')
    expect(lab.run_cell(START, start).locator(".schedlab-task")).to_contain_text("Admit one app")
    expect(lab.page.locator(".slb-dock").get_by_text("node06").first).to_be_visible()
    screenshot(lab.page, "drill")

    lab.restart_kernel()
    expect(lab.run_cell(CHECK)).to_contain_text("Nothing has changed since the start")
    solution = lab.run_cell(HELP, "drill.solution()").locator("pre")
    expect(solution).to_contain_text("kubectl")
    lab.run_cell(ANSWER, solution.inner_text())
    expect(lab.run_cell(CHECK)).to_contain_text("Passed")
    screenshot(lab.page, "drill-passed")
    lab.run_cell(HELP, "drill.hint()").get_by_role("link").click()
    expect(lab.page.get_by_role("heading", name="Lab 2: Tolerations")).to_be_attached()
    record_path(shared_home).unlink()


def test_an_exam(lab, server, tmp_path):
    course = Course.new(tmp_path / "course", "midterm")
    (course.root / "class.csv").write_text("id,first name,last name\n7001,Ann,Lee\n")
    course.call("roster", "class.csv")
    course.call("exam", "midterm", "--topic", "taints", "--questions", "2")
    course.convert(GenerateAssignment)
    path = shutil.copy(course.path("release"), server.folder / "midterm (1).ipynb")
    notebook, solutions = nbformat.read(path, 4), solutions_of(course, "7001")

    def run(grade_id, source=None):
        return lab.run_cell(place_of(notebook, grade_id), source)

    lab.open(path.name)
    lab.hide_sidebar()
    run("open-lab")
    expect(run("your-id", 'lab.identify("7002")')).to_contain_text("is not on the roster")
    expect(run("your-id", "lab.identify(7001)")).to_contain_text("7001 (A. L.)")
    screenshot(lab.page, "exam-top")
    for key, code in solutions.items():
        expect(run(f"{key}-setup").locator(".schedlab-task")).to_be_visible()
        run(f"{key}-answer", code)
        expect(run(key)).to_contain_text("Your answer ran.")
        expect(lab.notebook).not_to_contain_text(re.compile("Passed|Hint|⚠"))
        screenshot(lab.page, "exam")
        lab.restart_kernel()
    lab.save()
    expect(run("progress")).to_contain_text("2 of 2 exercises have an answer")
    lab.notebook.get_by_text("Validate", exact=True).click()
    dialog = lab.page.locator(".jp-Dialog")
    expect(dialog).to_contain_text("Nothing was judged", timeout=5 * PATIENCE_SECONDS * 1000)
    expect(dialog).not_to_contain_text("Success")
    screenshot(lab.page, "exam-validate")

    course.hand_in("7001", path.read_bytes())
    course.grade()
    row = course.rows()["7001"]
    assert (row["score"], row["note"]) == (row["max_score"], "")
