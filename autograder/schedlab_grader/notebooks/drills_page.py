"""The notebook in which drills are done."""

from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from schedlab.files import write_new
from schedlab_grader.notebooks.build import KERNEL
from schedlab_grader.notebooks.cells import FORMAT
from schedlab_grader.notebooks.source import all_topics

DRILLS_PAGE = "drills.ipynb"

_INTRODUCTION = """\
# Drills

Short tasks that are new each time. They are for practice, and nothing here is handed in.

Run the next cell for a task. Those that you failed, or have not seen lately, come up most.
For one topic, write `drill.start("taints")`. The topics: {topics}.

Until you pass a drill, that cell shows it again and keeps your work. So does `drill.show()`."""
_START = """\
from schedlab_grader import open_drills

drill = open_drills()
drill.start()"""
_WORK = """\
Solve it here, on the board or in a terminal. In a cell, use `!kubectl`, `%%sh`, `%%apply` or
`cluster`, as in the labs. Most drills have a namespace of their own. Name it with `-n NAME` after
`kubectl`, `%%apply` or a name on the board, and with `namespace="NAME"` in Python."""


def write_drills_page(folder: Path) -> bool:
    """Write the drills' notebook if it is missing, and say whether it was."""
    topics = ", ".join(f"`{name}`" for name in all_topics(folder))
    cells = [
        new_markdown_cell(_INTRODUCTION.format(topics=topics), id="introduction"),
        new_code_cell(_START, id="start"),
        new_markdown_cell(_WORK, id="work"),
        new_code_cell("", id="answer"),
        new_code_cell("drill.check()", id="check"),
        new_markdown_cell(
            "Stuck? Run `drill.hint()`, and after that `drill.solution()`. To start the same task "
            "over, run `drill.again()`. To give it up for another, run `drill.skip()`.",
            id="stuck",
        ),
        new_code_cell("# drill.hint()", id="help"),
        new_markdown_cell("## Your record", id="record"),
        new_code_cell("drill.stats()", id="stats"),
    ]
    metadata = {"kernelspec": KERNEL, "schedlab": {"format": FORMAT.version, "page": "drills"}}
    page = new_notebook(cells=cells, metadata=nbformat.from_dict(metadata))
    return write_new(folder / DRILLS_PAGE, nbformat.writes(page) + "\n")
