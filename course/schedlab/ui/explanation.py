"""An explanation as static HTML, for notebooks, the board and graded feedback."""

from functools import cache
from typing import NamedTuple

from jinja2 import Template

from schedlab.explain import Explanation, grouped
from schedlab.explain.explanation import fit_phrase, shown_causes
from schedlab.explain.scores import (
    Column,
    Scores,
    score_columns,
    scoring_plugins,
    winners,
)
from schedlab.ui.assets import asset, template
from schedlab.wording import listed_nodes

# In percent of the longest bar. The table under the chart has every number.
_ROOM_FOR_SCORE = 14
_ROOM_FOR_LETTER = 4


class _Series(NamedTuple):
    plugin: str
    letter: str
    meaning: str
    # A plugin keeps its colour from chart to chart.
    colour: int
    decides: bool


class _Segment(NamedTuple):
    series: _Series
    score: int
    percent: float

    @property
    def label(self) -> str:
        if self.percent >= _ROOM_FOR_SCORE:
            return f"{self.series.letter} {self.score}"
        return self.series.letter if self.percent >= _ROOM_FOR_LETTER else ""


def explanation_html(explanation: Explanation) -> str:
    """Return a self-contained fragment that follows JupyterLab's theme, with its text escaped."""
    scores = explanation.scores
    series = _series(scores, explanation.meanings)
    columns, left_out = score_columns(scores, explanation.node)
    return _template().render(
        explanation=explanation,
        groups=grouped(explanation.verdicts, explanation.node),
        fit_phrase=fit_phrase(explanation),
        causes=shown_causes(explanation),
        series=series,
        columns=columns,
        bars=_bars(columns, series),
        left_out=left_out,
        winners=winners(scores),
    )


def _series(scores: Scores, meanings: dict[str, str]) -> list[_Series]:
    """Return a series for each plugin. Level ones come first, so bars differ at their ends."""
    plugins, known = scoring_plugins(scores), list(meanings)

    def decides(plugin: str) -> bool:
        return len({by_plugin.get(plugin, 0) for by_plugin in scores.values()}) > 1

    return [
        _Series(
            plugin,
            letter=chr(ord("A") + index),
            meaning=meanings.get(plugin, ""),
            colour=known.index(plugin) if plugin in known else len(known),
            decides=decides(plugin),
        )
        for index, plugin in enumerate(sorted(plugins, key=decides))
    ]


def _bars(columns: list[Column], series: list[_Series]) -> list[list[_Segment]]:
    longest = max([1, *(column.total for column in columns)])
    return [
        [
            _Segment(each, score, round(100 * score / longest, 2))
            for each in series
            if (score := column.scores.get(each.plugin, 0)) > 0
        ]
        for column in columns
    ]


@cache
def _template() -> Template:
    return template("explanation.html", css=asset("explanation.css"), listed_nodes=listed_nodes)
