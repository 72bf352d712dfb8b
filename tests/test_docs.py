"""The docs show only commands that work."""

import ast
import csv
import inspect
import re
import runpy
import shlex
import subprocess
import sys
from itertools import pairwise

import nbformat
import openpyxl
import pytest
import typer
from markdown_it import MarkdownIt

import schedlab
import schedlab_grader
from schedlab.cli.app import app
from schedlab_grader.notebooks.build import build_notebook
from schedlab_grader.notebooks.source import all_labs, find_lab
from tests.classroom.courses import Course
from tests.classroom.downloads import Handed, canvas_zip
from tests.commands import DOCS, ROOT, run, run_documented

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.mark.parametrize(
    ("page", "shows"),
    [
        ("students/guide.md", "pod/mosquito condition met"),
        ("reference.md", "max_score"),
        ("students/drills.md", "Passed"),
        ("students/schedulers.md", "Its scheduler is packer"),
    ],
)
def test_the_shell_examples_run(own_home, tmp_path, page, shows):
    assert shows in run_documented(DOCS / page, cwd=tmp_path)


@pytest.mark.long
def test_the_instructors_guide_runs(own_home, tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))
    (tmp_path / "class.csv").write_text(
        'Student,ID,SIS Login ID,Section\n"B, Bo",1,bo,A\n"C, Cy",2,cy,A\n'
    )
    blank = nbformat.writes(build_notebook(find_lab("01-taints")))
    canvas_zip(tmp_path / "submissions.zip", [Handed("C, Cy", 2, {"01-taints.ipynb": blank})])
    assert "cy: 0 → 1" in run_documented(DOCS / "instructors/guide.md", cwd=tmp_path)
    course = tmp_path / "my-course"
    assert (course / "marks.csv").read_text().endswith('"B, Bo",1,,bo,,\n"C, Cy",2,,cy,,0\n')
    assert (course / "term.csv").read_text().endswith('"B, Bo",1,,bo,,\n"C, Cy",2,,cy,,5.8824\n')
    assert list(course.glob("exchange/schedlab/feedback/*.html"))


def test_the_exam_page_runs(tmp_path):
    course = Course.new(tmp_path / "course", "midterm")
    (course.root / "class.csv").write_text("id,last name\nann,Lee\n")
    course.call("roster", "class.csv")
    assert "midterm: 1 paper" in run_documented(DOCS / "instructors/exams.md", cwd=course.root)
    assert "kubectl" in (course.root / "ann-solved.ipynb").read_text()
    assert list(course.root.glob("exchange/*/outbound/midterm/midterm.ipynb"))


def test_the_python_example_runs(cluster):
    (code,) = re.findall(r"(?ms)^```python\n(.*?)^```$", (DOCS / "reference.md").read_text())
    shown = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert re.search(r"(?s)bee +default +Running.*mosquito +default +Pending.*spray=mortein", shown)


@each_page
def test_every_command_and_flag_that_is_shown_exists(page):
    text = page.read_text()
    blocks = "\n".join(re.findall(r"(?ms)^```(?:sh|text)\n(.*?)^```$", text))
    for line in re.findall(r"`schedlab ([^`]+)`", text) + re.findall(r"(?m)^schedlab (.+)", blocks):
        command, words = typer.main.get_command(app), shlex.split(re.sub(r"[][]", "", line), True)
        while hasattr(command, "get_command") and words and not words[0].startswith("-"):
            command = command.get_command(None, words.pop(0))
            assert command, line
        known = {flag for parameter in command.params for flag in parameter.opts} | {"--"}
        flags = {word for word in words if word.startswith("-")}
        assert command.name == "kubectl" or flags <= known, line
    targets = re.search(r"\.PHONY: (.*)", (ROOT / "Makefile").read_text())[1].split()
    assert set(re.findall(r"(?m)(?:`|^)make ([a-z-]+)", text)) <= set(targets)


def anchors(page):
    """Return the anchors that GitHub gives the page's headings."""
    tokens = MarkdownIt().parse(page.read_text())
    headings = [text.content for tag, text in pairwise(tokens) if tag.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    broken = []
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{name}#{anchor}")
    assert broken == []


def test_the_reference_lists_the_whole_public_surface():
    text = "".join(
        (DOCS / f"{page}.md").read_text()
        for page in ("reference", "instructors/writing-labs", "instructors/checks")
    )
    classes = (
        schedlab.Cluster,
        schedlab_grader.Expect,
        schedlab_grader.Experiment,
        schedlab_grader.Dice,
    )
    members = [name for cls in classes for name, _ in inspect.getmembers(cls) if name[0] != "_"]
    for name in (*schedlab.__all__, *schedlab_grader.__all__, *members):
        assert re.search(rf"[`.]{name}\b", text), name


def test_the_shipped_labs_import_only_what_is_listed():
    """Instructors copy them, and the copies must outlast an upgrade."""
    text = (DOCS / "instructors/checks.md").read_text() + "\n## "
    rows = dict(re.findall(r"(?m)^\| `(\w+)` \| (.*)", text))
    rows["schedlab_grader.builders"] = re.search(r"(?s)## Building objects(.*?)\n## ", text)[1]
    imported = {
        (node.module, alias.name)
        for path in ROOT.glob("labs/**/*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom) and re.match(r"schedlab\w*\.", node.module or "")
        for alias in node.names
    }
    assert imported
    for module, name in imported:
        listed = rows.get(module.removeprefix("schedlab.rules."), "")
        assert re.search(rf"`{name}\b", listed), f"{module}.{name}"


def test_the_syllabus_is_current():
    syllabus = runpy.run_path(DOCS / "site/syllabus.py")
    assert syllabus["current_page"]() == syllabus["PAGE"].read_text(), "Run `make site`."
    for number, lab in enumerate(all_labs().values(), 1):
        earlier = syllabus["builds_on"](lab)
        assert max(earlier, default=0) < number
        assert earlier or number == 1


def test_the_roster_page_runs(tmp_path):
    page = DOCS / "instructors/roster-and-export.md"
    roster, export = re.findall(r"(?ms)^```csv\n(.*?)^```$", page.read_text())
    workbook = openpyxl.Workbook()
    for row in csv.reader(roster.splitlines()):
        workbook.active.append(row)
    course = Course.new(tmp_path / "course", "01-taints")
    course.nbgrader("generate_assignment")
    workbook.save(course.root / "class.xlsx")
    run_documented(page, cwd=course.root)
    header, first = (course.root / "marks.csv").read_text().splitlines()
    assert export.startswith(f"{header}\n{first.partition(',,17,not sat,,,')[0]},12.5,17,graded")


def test_the_explainers_example_is_what_it_prints(cluster):
    shown, _ = re.findall(
        r"(?ms)^```console\n(.*?)^```$", (DOCS / "students/explainer.md").read_text()
    )
    command, text = shown.removeprefix("$ ").split("\n", 1)
    cluster.taint(schedlab.WORKERS, "spray=mortein:NoSchedule")
    cluster.run("bee", tolerations=["spray=mortien:NoSchedule"])
    cluster.wait()
    pattern = re.escape(text).replace(re.escape("..."), ".*")
    assert re.fullmatch(pattern, run(*command.split()).stdout)
