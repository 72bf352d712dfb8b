"""What students do with an exam."""

import shutil

import nbformat
from nbclient import NotebookClient

from schedlab_grader.notebooks.papers import carried_papers, paper_key
from tests.marking.notebooks import answered, cell_of, step_of


def solutions_of(course, student):
    solved = nbformat.reads(course.call("solution", course.lab, "--student", student).stdout, 4)
    return {step_of(cell)[1]: cell.source for cell in solved.cells if step_of(cell)[0] == "answer"}


def paper_of(course, student, step="source"):
    papers = carried_papers(nbformat.read(course.path(step), 4))
    return papers["papers"].get(paper_key(course.lab, student))


def filled_in(course, student, answers):
    notebook = answered(answers, nbformat.read(course.path("release"), 4))
    cell_of(notebook, "your-id").source = f"lab.identify({student!r})"
    return notebook


def fetch(course, folder):
    return shutil.copytree(course.root / "exchange/schedlab/outbound" / course.lab, folder)


def run_and_save(notebook, path):
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": path.parent}}).execute()
    nbformat.write(notebook, path)


def submit(course, student, folder):
    """nbgrader's own command hands in only as the user who runs it."""
    when = "2030-01-01 09:00:00.000000 UTC"
    inbound = course.root / "exchange/schedlab/inbound" / f"{student}+{course.lab}+{when}"
    shutil.copytree(folder, inbound)
    (inbound / "timestamp.txt").write_text(when)
