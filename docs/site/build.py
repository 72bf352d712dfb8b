"""Builds the static site into a folder: the manual, and each lesson with its real scenes."""

import re
import shutil
import sys
from pathlib import Path

from sphinx.cmd.build import build_main

from schedlab.backends import lifecycle
from schedlab.backends.home import Home
from schedlab.kube.cluster import Cluster
from schedlab.ui.picture import picture_html
from schedlab_grader.exercises.attempt import Attempt
from schedlab_grader.exercises.points import points_text
from schedlab_grader.notebooks.source import LabSource, all_labs

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
_EXPERIMENT = "*In the notebook, an experiment with live controls stands here.*"


def _code(source: str) -> str:
    if source.strip() == "lab.experiment()":
        return _EXPERIMENT
    return f"````{'yaml' if source.startswith('%%apply') else 'ipython3'}\n{source}\n````"


def lesson(lab: LabSource, cluster: Cluster) -> str:
    """Return the lesson as Markdown. It reads neither the answers nor the hints."""
    parts = []
    for cell in lab.cells:
        if cell.cell_type == "code":
            parts.append(_code(cell.source))
        elif key := cell.metadata.get("task"):
            exercise, number = lab.exercises[key], list(lab.exercises).index(key) + 1
            with Attempt(exercise, cluster) as attempt:
                picture = picture_html(attempt.before)
            parts += [
                f"### Exercise {number}: {exercise.title} ({points_text(exercise.points)})",
                f"````{{raw}} html\n{picture}\n````",
                cell.source,
            ]
        else:
            parts.append(cell.source.replace("../drills.ipynb", "../../docs/students/drills.md"))
    return "\n\n".join(parts) + "\n"


def _contents(labs: list[LabSource]) -> str:
    """Return the side bar. The README's table of docs decides the sections and their order."""
    rows = re.findall(r"(?m)^\| (\w+) \| (\[.*)", (ROOT / "README.md").read_text())
    sections = [(title, re.findall(r"\]\((.*?)\.md\)", links)) for title, links in rows]
    sections.insert(1, ("Lessons", [f"labs/{lab.name}/lab" for lab in labs]))
    tree = "\n```{{toctree}}\n:hidden:\n:caption: {}\n{}\n```\n"
    return "".join(tree.format(title, "\n".join(pages)) for title, pages in sections)


def build(site: Path, only: list[str]) -> int:
    """`only` names the labs whose lessons are wanted, for a quick look. Default: all."""
    labs = list(all_labs().values())
    with lifecycle.private_folder() as pages, lifecycle.private_folder() as folder:
        shutil.copytree(ROOT / "docs", pages / "docs", ignore=shutil.ignore_patterns("site"))
        shutil.copy(ROOT / "CHANGELOG.md", pages)
        (pages / "index.md").write_text((ROOT / "README.md").read_text() + _contents(labs))
        try:
            for lab in labs:
                text = f"# {lab.title}\n"
                if lab.name in (only or [lab.name]):
                    print(f"Setting the scenes of {lab.name} ...", flush=True)
                    lifecycle.up(Home(folder), lab.spec.on("embedded"), temporary=True)
                    text = lesson(lab, Cluster(Home(folder)))
                (pages / "labs" / lab.name).mkdir(parents=True)
                (pages / "labs" / lab.name / "lab.md").write_text(text)
        finally:
            lifecycle.down(Home(folder))
        options = ["--fail-on-warning", "--quiet", "--conf-dir", HERE, "--doctree-dir", folder]
        status: int = build_main(list(map(str, [*options, pages, site])))
    print(f"The site is in {site}. Open its index.html." if not status else "The build failed.")
    return status


if __name__ == "__main__":
    sys.exit(build(Path(sys.argv[1]), sys.argv[2:]))
