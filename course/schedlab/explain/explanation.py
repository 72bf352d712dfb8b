"""The whole answer to "why is it there?" or "why is it not?", as data and as plain text."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from schedlab.explain.recipe import Recipe
from schedlab.explain.scores import MEANINGS, Scores, score_columns, scoring_plugins, totals
from schedlab.explain.verdict import FITS, Verdict, reason_lines
from schedlab.rules.kinds import with_namespace
from schedlab.wording import listed_nodes

# What the text and the HTML have room for, over all causes.
_MOST_STUCK_SHOWN = 16
_GUESS = re.compile(r" ?Did you mean [^?]*\?")


class Stuck(NamedTuple):
    target: str
    namespace: str
    # How many of its pods wait.
    pods: int
    detail: str

    @property
    def title(self) -> str:
        count = f" ({self.pods} pods)" if self.pods > 1 else ""
        return with_namespace(self.target, self.namespace) + count


class StuckGroup(NamedTuple):
    cause: str
    stuck: list[Stuck]


@dataclass(frozen=True, repr=False, kw_only=True)
class Explanation:
    """What `cluster.explain` returns.

    Attributes:
        headline: What happened, in a sentence or two.
        node: The node that the pod is on, or "".
        verdicts: By node, whether the pod fits as the cluster is now, and every reason if not.
        scores: `{node: {plugin: weighted score}}`, as the scheduler gave them when it chose.
        meanings: What earns points with each plugin.
        scheduler_message: The scheduler's own words about a Pending pod, or "".
        recipe: The smallest fix, with its `diff`, and a `cell` and a `command` that apply it.
        notes: Further facts, one an item.
        unmodelled: What the pod uses that `verdicts` does not cover, such as a newer field.
        causes: For a whole cluster or a node, each `cause` with what is `stuck` by it.
        has_dump_gap: Whether a note or caveat is due to something that the dump lacks.
    """

    headline: str
    node: str = ""
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    scores: Scores = field(default_factory=dict)
    meanings: dict[str, str] = field(default_factory=MEANINGS.copy)
    scheduler_message: str = ""
    recipe: Recipe | None = None
    notes: list[str] = field(default_factory=list)
    unmodelled: list[str] = field(default_factory=list)
    causes: list[StuckGroup] = field(default_factory=list)
    has_dump_gap: bool = False

    @property
    def fix(self) -> str:
        """YAML for the smallest change that makes the pod fit, or ""."""
        return self.recipe.yaml if self.recipe else ""

    @property
    def totals(self) -> dict[str, int]:
        """Each node's total score, highest first."""
        return totals(self.scores)

    def to_json(self) -> dict[str, Any]:
        """Return plain data, as `schedlab explain --json` prints it."""
        return {
            "headline": self.headline,
            "node": self.node,
            "nodes": {
                node: {
                    "fits": verdict.fits,
                    "reasons": [
                        {"plugin": reason.plugin, "message": reason.message}
                        for reason in verdict.reasons
                    ],
                }
                for node, verdict in self.verdicts.items()
            },
            "scores": self.scores,
            "scheduler_message": self.scheduler_message,
            "fix": self.fix,
            "fix_command": self.recipe.command if self.recipe else "",
            "notes": self.notes,
            "unmodelled": self.unmodelled,
            "causes": [
                {"cause": cause, "stuck": [one._asdict() for one in stuck]}
                for cause, stuck in self.causes
            ],
        }

    def __repr__(self) -> str:
        nodes = reason_lines(self.verdicts, fits=fit_phrase(self), own_node=self.node)
        sections = [
            *((cause, _stuck_lines(shown, more)) for cause, shown, more in shown_causes(self)),
            ("Scores", _score_table(self.scores, self.node)),
            ("Nodes, as they are now", nodes),
            ("The scheduler says", self.scheduler_message.splitlines()),
        ]
        if recipe := self.recipe:
            sections.append(("Smallest fix", recipe.steps))
            sections.append((f"The change to {recipe.target}", recipe.diff))
            # Whoever has the file would rather edit it.
            if recipe.change and not recipe.is_unapplied:
                sections.append(("To apply it", recipe.command.splitlines()))
        blocks = ["\n".join([self.headline, *self.notes])]
        for title, lines in sections:
            if lines:
                blocks.append("\n  ".join([f"{title}:", *lines]))
        return "\n\n".join(blocks)


def facts_only(story: Explanation) -> Explanation:
    """Return what may be said in an exam: the facts, but no fix and no guess at what was meant."""

    def fact(text: str) -> str:
        return _GUESS.sub("", text)

    verdicts = {
        node: Verdict([replace(r, message=fact(r.message), suggestion="") for r in verdict.reasons])
        for node, verdict in story.verdicts.items()
    }
    causes = [
        StuckGroup(cause, [one._replace(detail=fact(one.detail)) for one in stuck])
        for cause, stuck in story.causes
    ]
    notes = list(map(fact, story.notes))
    if story.recipe:
        notes.append("No fix is offered in an exam.")
    headline = fact(story.headline)
    return replace(
        story, headline=headline, verdicts=verdicts, causes=causes, notes=notes, recipe=None
    )


def fit_phrase(explanation: Explanation) -> str:
    """Return the words that follow the names of the nodes that have no reason against the pod."""
    return "may fit, as far as the rules checked here go." if explanation.unmodelled else FITS


def shown_causes(explanation: Explanation) -> list[tuple[str, list[Stuck], int]]:
    """Return each cause, the first few things that it holds up, and how many more there are."""
    each = max(1, _MOST_STUCK_SHOWN // max(1, len(explanation.causes)))
    if sum(len(stuck) for _, stuck in explanation.causes) <= _MOST_STUCK_SHOWN:
        each = _MOST_STUCK_SHOWN
    return [(cause, stuck[:each], len(stuck[each:])) for cause, stuck in explanation.causes]


def _stuck_lines(shown: list[Stuck], more: int) -> list[str]:
    lines = [line for one in shown for line in (one.title, f"  {one.detail}")]
    return [*lines, f"And {more} more."] if more else lines


def _score_table(scores: Scores, chosen: str) -> list[str]:
    if not scores:
        return []
    columns, left_out = score_columns(scores, chosen)
    rows = [["", *(f"{chosen} ✓" if chosen in one.nodes else one.heading for one in columns)]]
    for plugin in scoring_plugins(scores):
        rows.append([plugin, *(str(one.scores.get(plugin, 0)) for one in columns)])
    rows.append(["Total", *(str(one.total) for one in columns)])
    label_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [
        "  ".join([label.ljust(label_width), *map(str.rjust, cells, widths)])
        for label, *cells in rows
    ]
    lines += [f"{one.heading} means {listed_nodes(one.nodes)}." for one in columns if one.nodes[1:]]
    return [*lines, left_out] if left_out else lines
