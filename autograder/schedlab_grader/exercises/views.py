"""Scenes and results as static HTML, for a notebook and for nbgrader's feedback alike."""

from collections.abc import Mapping
from functools import cache

from jinja2 import Environment, PackageLoader
from markdown_it import MarkdownIt
from markupsafe import Markup

from schedlab.rules.snapshot import Snapshot
from schedlab.ui.picture import picture_html
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.results import Outcome, Result

Bundle = dict[str, str]


@cache
def _templates() -> Environment:
    loader = PackageLoader("schedlab_grader.exercises")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    markdown = MarkdownIt("commonmark", {"html": False})
    environment.filters["markdown"] = lambda text: Markup(markdown.render(text))
    environment.filters["picture"] = lambda snapshot: Markup(picture_html(snapshot))
    return environment


def _render(template: str, **values: object) -> str:
    return _templates().get_template(f"{template}.html").render(Outcome=Outcome, **values)


def scene_bundle(exercise: Exercise, scene: Snapshot) -> Bundle:
    return {
        "text/plain": f"The scene is set: {exercise.title}.",
        "text/html": _render("scene", scene=scene),
    }


def result_bundle(exercise: Exercise, result: Result, *, hints: bool = True) -> Bundle:
    """A test cell's value. nbgrader reads the score from its plain text, and people the HTML."""
    html = _render("result", exercise=exercise, result=result, hints=exercise.hints * hints)
    return {"text/plain": f"{result.score:g}", "text/html": html}


def progress_bundle(exercises: list[Exercise], scores: Mapping[str, float]) -> Bundle:
    """`scores` holds the exercises that have been tried."""
    earned = sum(scores.get(exercise.id, 0) for exercise in exercises)
    total = sum(exercise.points for exercise in exercises)
    html = _render("progress", exercises=exercises, scores=scores, earned=earned, total=total)
    return {"text/plain": f"{earned:g} of {total:g} points", "text/html": html}
