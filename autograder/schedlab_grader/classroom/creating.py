"""Makes a new course folder, or adds what one lacks."""

import os
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from schedlab.files import write_new
from schedlab_grader.classroom import layout
from schedlab_grader.classroom.course import open_course
from schedlab_grader.classroom.writing import writing
from schedlab_grader.notebooks.handout import write_lab
from schedlab_grader.notebooks.source import all_labs


def init_course(root: Path) -> Iterator[tuple[str, str]]:
    """Add what the course lacks. Yield each line to print, with the lab's name if it is new."""
    root = root.absolute()
    layout.require_known_course(root)
    template = files("schedlab_grader.classroom") / "nbgrader_config.txt"
    write_new(root / layout.CONFIG_FILE, template.read_text("utf-8"))
    write_new(root / layout.COURSE_FILE, layout.COURSE_FORMAT.dumps({}) + "\n")
    course, lines = open_course(root), []
    if "exporter_class" not in course.config.Autograde:
        yield (
            f"Your {layout.CONFIG_FILE} was kept. Labs are not marked safely until you add these "
            "lines:\n    from schedlab_grader.classroom.config import configure\n    configure(c)",
            "",
        )
    if course.config.Exchange.get("root") == str(root / "exchange"):
        (root / "exchange").mkdir(exist_ok=True)
    with writing(course) as writer:
        for lab in all_labs(course.root).values():
            path = course.folder("source", lab.name) / f"{lab.name}.ipynb"
            if is_new := not path.exists():
                with writer.staging(path) as staged:
                    write_lab(lab, staged.parent, solutions=True)[0].rename(staged)
            shown = os.path.relpath(path, root)
            lines.append((f"Wrote {shown}", lab.name) if is_new else (f"Kept  {shown}", ""))
    yield from lines
