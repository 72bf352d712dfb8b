"""An exam from the bank, from the roster to the export. bob copies answers, and cy a whole file."""

import re
import shutil
from html import unescape

import nbformat
from nbgrader.converters import GenerateFeedback

from tests.classroom.courses import text_of
from tests.exams.sitting import fetch, filled_in, paper_of, run_and_save, solutions_of, submit
from tests.marking.notebooks import step_of


def words(markdown):
    return re.sub(r"\W", "", unescape(markdown))


def test_copying_earns_nothing_and_is_listed(course, cluster, tmp_path):
    course.call("exam", "midterm", "--questions", "2", "--topic", "taints", "--topic", "selectors")
    course.nbgrader("generate_assignment")
    course.nbgrader("release_assignment")
    folders = {name: fetch(course, tmp_path / name) for name in ("ann", "bob", "cy", "dee")}
    anns, (first, second) = solutions_of(course, "ann"), solutions_of(course, "dee").items()
    sat = filled_in(course, "ann", anns)
    run_and_save(sat, folders["ann"] / "midterm.ipynb")
    nbformat.write(filled_in(course, "bob", anns), folders["bob"] / "midterm.ipynb")
    shutil.copy(folders["ann"] / "midterm.ipynb", folders["cy"])
    dees = dict([first]) | {second[0]: 'cluster.cordon("node01")'}
    nbformat.write(filled_in(course, "dee", dees), folders["dee"] / "midterm.ipynb")
    checks = [cell.outputs for cell in sat.cells if step_of(cell)[0] == "test"]
    assert [output.data["text/plain"].splitlines()[0] for (output,) in checks] == [
        "Your answer ran."
    ] * 2
    for student, folder in folders.items():
        submit(course, student, folder)
    course.nbgrader("collect")

    done = course.grade(check=False)
    assert done.returncode == 1
    assert "Not graded: cy. This notebook was made for ann, not for cy." in done.stdout
    assert "Worth a look: bob." in done.stdout
    points = [cell.metadata.nbgrader.points for cell in sat.cells if step_of(cell)[0] == "test"]
    assert course.marks() == {"ann": sum(points), "bob": 0, "cy": "not graded", "dee": points[0]}
    page = course.report()
    (misfits,) = re.findall(r'(?s)<table id="other-variants">.*?</table>', page)
    assert re.findall(r"<tr><th>(\w+) ", misfits) == ["bob"]
    assert re.findall(r": (\w+)</div>", misfits) == ["ann", "ann"]
    assert "not a verdict" in page

    course.convert(GenerateFeedback)
    pages = {s: text_of(course.path("feedback", s, ".html").read_text()) for s in ("ann", "bob")}
    for student, other in (("ann", "bob"), ("bob", "ann")):
        for key in anns:
            own, foreign = (paper_of(course, one)["tasks"][key]["text"] for one in (student, other))
            assert words(own) in words(pages[student])
            assert words(foreign) not in words(pages[student])
    assert not course.path("feedback", "cy", ".html").exists()

    (course.root / "late.csv").write_text("id,last name\neve,Late\n")
    assert "new papers for eve" in course.call("roster", "late.csv").stdout
    assert course.marks()["ann"] == sum(points)
    said = course.grade("--student", "cy", "--paper", "cy")
    assert "1 to grade" in said.stderr
    assert course.marks() | {"ann": 0, "dee": 0} == dict.fromkeys(folders, 0) | {"eve": "missing"}
    assert not any(row["note"] for row in course.rows().values())
