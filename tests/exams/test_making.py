"""`teach exam` and `teach solution`, which need no cluster."""

import json
import lzma
import re
from collections import Counter

import nbformat
import pytest
from nbgrader.converters import GenerateAssignment

from schedlab import InputError
from schedlab_grader.classroom.assignment import LabAssignment
from schedlab_grader.classroom.course import open_course
from schedlab_grader.classroom.exams.definition import Exam
from schedlab_grader.classroom.writing import writing
from schedlab_grader.notebooks.handout import carried_files
from schedlab_grader.notebooks.papers import paper_key, papers_path, read_papers
from schedlab_grader.notebooks.reading import Unreadable
from tests.compatibility.folders import release_2_exam
from tests.exams.sitting import filled_in, paper_of, solutions_of
from tests.marking.notebooks import cell_of, step_of

STUDENTS = ("ann", "bob", "cy", "dee")


def released_text(course):
    (path,) = course.path("release").parent.iterdir()
    files = carried_files(nbformat.read(path, 4)) | {path.name: path.read_bytes()}
    data = (lzma.decompress(one) if name.endswith(".xz") else one for name, one in files.items())
    return sorted(files), b"\n".join(data).decode()


def make(course, *options):
    said = course.call("exam", "midterm", *options).stdout
    course.convert(GenerateAssignment)
    return said


def test_the_release_holds_tasks_and_scenes_only(course):
    assert "4 papers" in make(course)
    names, text = released_text(course)
    assert names == ["midterm.ipynb", "papers.json.xz"]
    exam = Exam(course.root, "midterm")
    assert Counter(exam.questions.topics.values()).most_common(1)[0][1] == 1
    assert len(exam.questions.topics) == 10
    assert json.loads((exam.folder / "exam.json").read_text())["secret"] not in text
    for student in STUDENTS:
        seed = exam.seed(student)
        assert str(seed) not in text
        assert f'"{student}"' not in text
        for key in exam.questions.topics:
            variant = exam.questions.variant(key, seed)
            assert paper_of(course, student, "release")["tasks"][key]["text"] == variant.task
            secrets = [*variant.exercise.hints, variant.exercise.explanation]
            secrets += re.findall(r"(?m)^(?:#|kubectl) .{25,}", variant.solution)
            assert [one for one in secrets if json.dumps(one)[1:-1] in text] == []
    for key in exam.questions.topics:
        assert len({paper_of(course, one)["tasks"][key]["text"] for one in STUDENTS}) > 1
    notebook = nbformat.read(course.path("release"), 4)
    assert {cell.source for cell in notebook.cells if step_of(cell)[0] == "answer"} == {""}


def test_live_checks_give_away_the_checks_and_no_answer(course):
    assert "Its checks are live" in make(course, "--topic", "own-node", "--live-checks")
    assert released_text(course)[0] == ["midterm.ipynb", "own-node/exercises.py", "papers.json.xz"]
    assert paper_of(course, "ann")["seed"] == Exam(course.root, "midterm").seed("ann")


def test_a_later_student_gets_a_paper_and_no_other_changes(course):
    make(course, "--topic", "own-node")
    before = {student: paper_of(course, student, "release")["tasks"] for student in STUDENTS}
    basis = LabAssignment(open_course(course.root), "midterm").basis
    # Neither the lab's original nor a shorter roster has any say.
    (course.root / "labs/own-node/exercises.py").write_text("gone")
    with course.gradebook() as gradebook:
        gradebook.add_student("Éve 1")
        gradebook.remove_student("dee")
    assert "new papers for Éve 1" in course.call("exam", "midterm").stdout
    assert {one: paper_of(course, one, "release")["tasks"] for one in STUDENTS} == before
    assert paper_of(course, " e\u0301VE 1", "release")["tasks"]
    assert paper_of(course, "eve") is None
    assert paper_of(course, "Éve 1", "source")["tasks"]
    assert LabAssignment(open_course(course.root), "midterm").basis == basis


def test_two_courses_give_one_student_different_papers(course, tmp_path):
    other = course.copy(tmp_path / "other")
    for one in (course, other):
        one.call("exam", "midterm", "--topic", "own-node")
    assert Exam(course.root, "midterm").seed("ann") != Exam(other.root, "midterm").seed("ann")


def test_the_solved_paper_is_the_students_own(course):
    make(course, "--topic", "own-node")
    solved = nbformat.reads(course.call("solution", "midterm", "--student", "BOB").stdout, 4)
    nbformat.validate(solved)
    task = paper_of(course, "bob")["tasks"]["reserve-a-node"]["text"]
    assert cell_of(solved, "reserve-a-node-setup").outputs[0].data["text/plain"] == task
    node, team = re.search(r"`(node0\d)`, with the taint `(\S+)`", task).groups()
    assert f"taint nodes {node} {team}:" in solutions_of(course, "bob")["reserve-a-node"]
    assert "lab.identify('bob')" in cell_of(solved, "your-id").source
    with pytest.raises(InputError, match=r'"bobb" has no paper in midterm. Did you mean "bob"'):
        course.call("solution", "midterm", "--student", "bobb")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["01-taints"], "already has something called"),
        (["../up"], "only letters, digits"),
        (["x", "--topic", "taint"], 'Did you mean "taints"'),
        (["x", "--topic", "own-node", "--questions", "2"], "from 1 to 1 questions, not 2"),
        (["x", "--exercise", "reserve-a-nod"], 'Did you mean "reserve-a-node"'),
        (["x", "--topic", "own-node", "--topic", "taints"], "own-node has 3 workers"),
        (["x", "--exercise", "count"], "cannot be recorded: it uses cluster.connection"),
    ],
)
def test_a_refused_exam_leaves_nothing_behind(course, arguments, message):
    before = set(course.root.rglob("*"))
    with pytest.raises(InputError, match=message):
        course.call("exam", *arguments)
    assert set(course.root.rglob("*")) - before == set()


def test_an_exam_is_never_drawn_again(course):
    make(course, "--topic", "own-node")
    papers = course.path("source")
    before = papers.read_bytes()
    with pytest.raises(InputError, match="exists, with other options"):
        course.call("exam", "midterm", "--questions", "3")
    assert "everyone has a paper already" in course.call("exam", "midterm").stdout
    assert papers.read_bytes() == before


def test_files_from_a_newer_release_are_refused(course):
    make(course, "--topic", "own-node")
    stored, papers = course.root / "exams/midterm/exam.json", course.root / "papers.xz"
    stored.write_text(stored.read_text().replace('"format": 1', '"format": 9'))
    papers.write_bytes(lzma.compress(b'{"format": 9}'))
    for read in (lambda: Exam(course.root, "midterm"), lambda: read_papers(papers)):
        with pytest.raises(InputError, match="format 9, from a newer schedlab"):
            read()


def stamped(notebook, *students):
    stamps = [{"schedlab": {"paper": student}} for student in students]
    outputs = [nbformat.v4.new_output("display_data", metadata=stamp) for stamp in stamps]
    cell_of(notebook, "reserve-a-node-setup").outputs = outputs
    return notebook


@pytest.mark.parametrize(
    ("folder", "typed", "shown", "said"),
    [
        ("bob", " Bob", ["BOB"], ""),
        ("bob", "", [], ""),
        ("bob", "", ["ann"], "was made for ann, not for bob"),
        ("bob", "ann", [], "was made for ann, not for bob"),
        ("bob", "bob", ["ann"], "was made for ann, not for bob"),
        ("bob", "bob", ["ann", "bob"], "Part of this notebook was made for ann."),
        ("bob", "ann", ["bob"], "Part of this notebook was made for ann."),
        ("zed", "bob", ["bob"], "zed has no paper"),
    ],
)
def test_the_folder_says_whose_paper_it_is(course, folder, typed, shown, said):
    make(course, "--topic", "own-node")
    course.hand_in(folder, stamped(filled_in(course, typed, {}), *shown))
    assignment = LabAssignment(open_course(course.root), "midterm")
    if said and not said.startswith("Part"):
        with pytest.raises(Unreadable, match=said):
            assignment.job(folder)
        return
    job = assignment.job(folder)
    assert job.paper.seed == assignment.exam.seed("bob")
    assert job.submission.notes == ([said] if said else [])
    assert carried_files(job.master) == {}
    assert sorted(job.lab_files) == ["own-node/exercises.py", "own-node/lab.md"]


def test_an_exam_in_format_1_keeps_its_papers(course):
    """The archive has exams/midterm and source/midterm, of one drill from each of three topics."""
    release_2_exam(course.root)
    papers = read_papers(papers_path(course.path("source").parent, "midterm"))["papers"]
    stored = {student: papers[paper_key("midterm", student)] for student in STUDENTS}
    course.call("exam", "midterm")
    assert {student: paper_of(course, student) for student in STUDENTS} == stored
    assert len(stored["ann"]["tasks"]) == len(solutions_of(course, "ann")) == 3
    course.call("update", "midterm", "--points", f"{next(iter(stored['ann']['tasks']))}=9")
    assert not list(course.path("source").parent.rglob("*.xz"))
    assert {student: paper_of(course, student) for student in STUDENTS} == stored


def test_a_choice_of_paper_goes_when_other_work_comes(course):
    make(course, "--topic", "own-node")
    course.hand_in("bob", filled_in(course, "ann", {}))
    exam = Exam(course.root, "midterm")
    exam.choose_paper("bob", course.path("submitted", "bob").read_bytes(), "ann")
    with writing(open_course(course.root)) as writer:
        exam.save(writer)
    assert LabAssignment(open_course(course.root), "midterm").job("bob").paper.seed == exam.seed(
        "ann"
    )
    assert solutions_of(course, "bob") == solutions_of(course, "ann")
    course.hand_in("bob", filled_in(course, "bob", {}))
    assert LabAssignment(open_course(course.root), "midterm").job("bob").paper.seed == exam.seed(
        "bob"
    )


def test_an_update_reaches_the_papers_the_summary_and_the_solution(course):
    make(course, "--exercise", "admit-one-app", "--exercise", "tidy-the-taints")
    assert "is up to date" in course.call("update", "midterm").stdout
    tasks = course.root / "exams/midterm/labs/taints/lab.md"
    tasks.write_text(
        tasks.read_text().replace(
            'task="tidy-the-taints" -->\n', 'task="tidy-the-taints" -->\nNow. '
        )
    )
    assert "schedlab teach update midterm" in course.call("status").stdout
    course.call("update", "midterm", "--drop", "admit-one-app", "--points", "tidy-the-taints=10")
    assert paper_of(course, "ann", "release")["tasks"]["tidy-the-taints"]["text"].startswith(
        "Now. "
    )
    assert list(solutions_of(course, "ann")) == ["tidy-the-taints"]
    assert "4 papers, of 10 points each" in course.call("exam", "midterm").stdout
