"""Scenes and results as static HTML, for a notebook and for nbgrader's feedback alike."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from jinja2 import Environment, PackageLoader
from markdown_it import MarkdownIt
from markupsafe import Markup

from schedlab.rules.snapshot import Snapshot
from schedlab.ui.assets import with_code
from schedlab.ui.picture import picture_html
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.points import score_text
from schedlab_grader.exercises.results import Outcome, Result, State

Bundle = dict[str, str]
_AGAIN = "Run this cell again whenever you want to start over."


class Shown:
    """A cell's value, in text and in HTML."""

    def __init__(self, bundle: Bundle, metadata: dict[str, object] | None = None) -> None:
        self._bundle, self._metadata = bundle, metadata or {}

    def __repr__(self) -> str:
        return self._bundle["text/plain"]

    def _repr_mimebundle_(self, **options: object) -> tuple[Bundle, dict[str, object]]:
        return self._bundle, self._metadata


@dataclass(frozen=True)
class ProgressRow:
    # None for a question that the instructor added to the lab.
    number: int | None
    title: str
    state: State
    score: float
    points: float
    remark: str = ""


def _columns(text: str) -> list[tuple[str, list[str]]]:
    """Split text that is aligned by spaces into names and their lines, so that it can wrap."""
    rows: list[tuple[str, list[str]]] = []
    indent = 0
    for line in text.splitlines():
        if row := re.fullmatch(r"(\S.*?) {2,}(\S.*)", line):
            rows.append((row[1], [row[2]]))
            indent = row.start(2)
        elif indent and line.startswith(" " * indent):
            rows[-1][1].append(line[indent:])
        else:
            rows.append(("", [line]))
            indent = 0
    return rows


@cache
def _templates() -> Environment:
    loader = PackageLoader("schedlab_grader.exercises")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    markdown = MarkdownIt("commonmark", {"html": False})
    environment.filters["markdown"] = lambda text: Markup(markdown.render(text))
    environment.filters["picture"] = lambda snapshot: Markup(picture_html(snapshot))
    environment.filters["with_code"] = with_code
    environment.filters["columns"] = _columns
    environment.filters["score"] = score_text
    return environment


def _render(template: str, **values: object) -> str:
    page = _templates().get_template(f"{template}.html")
    return page.render(Outcome=Outcome, State=State, **values)


def scene_bundle(
    exercise: Exercise, scene: Snapshot, task: str = "", again: str = _AGAIN
) -> Bundle:
    """Show a scene that has been set, with its Markdown `task` if that was drawn."""
    return {
        "text/plain": f"The scene is set: {exercise.title}.\n\n{task}".strip(),
        "text/html": _render("scene", scene=scene, task=task, again=again),
    }


def notice_bundle(headline: str, lines: list[str], *, is_warning: bool) -> Bundle:
    colour = State.UNJUDGED.colour if is_warning else State.UNANSWERED.colour
    html = _render("notice", headline=headline, lines=lines, colour=colour)
    return {"text/plain": "\n".join([headline, *lines]), "text/html": html}


def markdown_bundle(text: str) -> Bundle:
    return {"text/plain": text, "text/html": _render("text", text=text)}


def result_bundle(exercise: Exercise, result: Result, *, hints: bool = True) -> Bundle:
    """A test cell's value. nbgrader reads the score from its plain text, and people the HTML."""
    html = _render(
        "result", exercise=exercise, result=result, hints=exercise.hints if hints else []
    )
    # Not rounded, since this becomes the score in the gradebook.
    return {"text/plain": str(result.score).removesuffix(".0"), "text/html": html}


def progress_bundle(
    exercises: list[Exercise],
    scores: Mapping[str, float],
    numbers: Mapping[str, int] | None = None,
    latest: Mapping[str, float] | None = None,
) -> Bundle:
    """Show the table of progress. `scores` has the exercises that have been tried."""
    rows = []
    for position, exercise in enumerate(exercises, 1):
        number, score = (numbers or {}).get(exercise.id, position), scores.get(exercise.id)
        state = State.UNANSWERED if score is None else State.of_score(score, exercise.points)
        last, remark = (latest or {}).get(exercise.id, score), ""
        if score and last is not None and last < score:
            remark = f"Your last check gave {score_text(last)}. Marking goes by the cell as it is."
        rows.append(ProgressRow(number, exercise.title, state, score or 0, exercise.points, remark))
    return table_bundle(rows)


def table_bundle(rows: list[ProgressRow], penalty: float = 0, lateness: str = "") -> Bundle:
    earned = max(0, sum(row.score for row in rows) - penalty)
    total = f"{score_text(earned)} of {score_text(sum(row.points for row in rows))} points"
    html = _render("progress", rows=rows, total=total, penalty=penalty, lateness=lateness)
    return {"text/plain": total, "text/html": html}
