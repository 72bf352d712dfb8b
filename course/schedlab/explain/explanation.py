"""The whole answer to "why is it there?" or "why is it not?", as data and as plain text."""

from dataclasses import dataclass, field
from typing import Any

from schedlab.explain.scores import Scores, score_columns, scoring_plugins
from schedlab.explain.verdict import FITS, Verdict, reason_lines
from schedlab.wording import listed_nodes


@dataclass(frozen=True, repr=False, kw_only=True)
class Explanation:
    """What `cluster.explain` returns.

    Attributes:
        headline: What happened, in a sentence or two.
        node: The node that the pod is on, or "".
        verdicts: By node, whether the pod fits as the cluster is now, and every reason if not.
        scores: `{node: {plugin: weighted score}}`, as the scheduler gave them when it chose.
        scheduler_message: The scheduler's own words about a Pending pod, or "".
        fix: YAML for the smallest change that makes the pod fit, or "".
        notes: Further facts, one an item.
        unmodelled: What the pod uses that `verdicts` does not cover, such as volume claims.
    """

    headline: str
    node: str = ""
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    scores: Scores = field(default_factory=dict)
    scheduler_message: str = ""
    fix: str = ""
    notes: list[str] = field(default_factory=list)
    unmodelled: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        """Plain data, as `schedlab explain --json` prints it."""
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
            "notes": self.notes,
            "unmodelled": self.unmodelled,
        }

    def __repr__(self) -> str:
        nodes = reason_lines(self.verdicts, fits=fit_phrase(self), own_node=self.node)
        sections = [
            ("Scores", _score_table(self.scores, self.node)),
            ("Nodes, as they are now", nodes),
            ("The scheduler says", self.scheduler_message.splitlines()),
            ("Smallest fix", self.fix.splitlines()),
        ]
        blocks = ["\n".join([self.headline, *self.notes])]
        for title, lines in sections:
            if lines:
                blocks.append("\n  ".join([f"{title}:", *lines]))
        return "\n\n".join(blocks)


def fit_phrase(explanation: Explanation) -> str:
    """What to say after the names of nodes that have no reason against the pod."""
    return "may fit, as far as the rules checked here go." if explanation.unmodelled else FITS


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
