"""Readable lists of nodes, pods and events."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from schedlab.rules.layout import GPU, ZONE
from schedlab.rules.objects import (
    Obj,
    dig,
    is_cordoned,
    is_ready,
    labels_of,
    name_of,
    namespace_of,
    node_of,
    status_of,
    version_of,
)
from schedlab.rules.taints import format_taint, taints_of
from schedlab.wording import natural

# Every node has these, so they would bury the labels that a lesson is about.
_ROUTINE_LABELS = ("kubernetes.io/", "beta.kubernetes.io/", "node.kubernetes.io/")


class Done(str):
    """What a command did, shown as kubectl would print it."""

    def __repr__(self) -> str:
        return str(self)


class Table(list[dict[str, str]]):
    """A list of rows, each a dict of text, that displays as a table."""

    def __init__(self, columns: Sequence[str], rows: Iterable[Sequence[str]], empty: str) -> None:
        super().__init__(dict(zip(columns, row, strict=True)) for row in rows)
        self._columns, self._empty = columns, empty

    def __repr__(self) -> str:
        from rich.cells import cell_len, set_cell_size  # 李 takes two columns.

        if not self:
            return self._empty
        lines = [[name.upper() for name in self._columns]]
        lines += [[cell or "<none>" for cell in row.values()] for row in self]
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("   ".join(map(set_cell_size, line, widths)).rstrip() for line in lines)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        if not self:
            return f"<p>{escape(self._empty)}</p>"

        def line(tag: str, cells: Iterable[str]) -> str:
            start = f'<{tag} style="text-align:left">'
            return "<tr>" + "".join(f"{start}{escape(c or '–')}</{tag}>" for c in cells) + "</tr>"

        head = line("th", (name.upper() for name in self._columns))
        body = "".join(line("td", row.values()) for row in self)
        return f'<table style="margin-left:0"><thead>{head}</thead><tbody>{body}</tbody></table>'


def notable_labels(node: Obj) -> dict[str, str]:
    labels = labels_of(node).items()
    return {k: v for k, v in labels if k == ZONE or not k.startswith(_ROUTINE_LABELS)}


def _pairs(labels: dict[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in labels.items())


def _node_status(node: Obj) -> str:
    status = "Ready" if is_ready(node) else "NotReady"
    return f"{status},SchedulingDisabled" if is_cordoned(node) else status


def node_table(nodes: list[Obj]) -> Table:
    columns = ["name", "status", "taints", "labels", "gpus"]
    rows = [
        [
            name_of(node),
            _node_status(node),
            ", ".join(map(format_taint, taints_of(node))),
            _pairs(notable_labels(node)),
            dig(node, "status", "allocatable", GPU, default="0"),
        ]
        for node in sorted(nodes, key=lambda node: natural(name_of(node)))
    ]
    return Table(columns, rows, "No nodes.")


def pod_table(pods: list[Obj]) -> Table:
    columns = ["name", "namespace", "status", "node", "labels"]
    rows = [
        [name_of(pod), namespace_of(pod), status_of(pod), node_of(pod), _pairs(labels_of(pod))]
        for pod in pods
    ]
    return Table(columns, rows, "No pods.")


def event_table(events: list[Obj]) -> Table:
    rows = [
        [
            event.get("type", ""),
            event.get("reason", ""),
            f"{about.get('kind', '').lower()}/{about.get('name', '')}",
            event.get("message", ""),
        ]
        for event in sorted(events, key=version_of)
        for about in [event["involvedObject"]]
    ]
    return Table(["type", "reason", "object", "message"], rows, "No events.")
