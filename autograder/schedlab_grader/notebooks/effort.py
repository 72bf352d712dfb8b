"""How much of an answer a cell's code is, going by its words."""

import re
import textwrap

from nbformat import NotebookNode

from schedlab_grader.exercises.results import Effort
from schedlab_grader.notebooks.migrations import without_reopening

_KUBECTL_WRITES = (
    "annotate|apply|cordon|create|delete|drain|edit|label|patch|replace|rollout|run|scale|set|"
    "taint|uncordon"
)
_CLUSTER_WRITES = (
    "apply|cordon|delete|drain|label|reset|run|scale|set_gpus|silence|taint|uncordon|unsilence|"
    "untaint"
)
# Any change to the cluster counts as an answer anyway. This finds the tries that were refused.
_WRITES = re.compile(
    rf"%%apply|kubectl +(-n +\S+ +)?({_KUBECTL_WRITES})\b|\.({_CLUSTER_WRITES})\("
    r"|\.(create|delete|patch|replace)_\w+\("
)
_REMOVES = re.compile(r"delete|drain|_eviction\(|replace|reset\(")


def code_lines(source: str) -> list[str]:
    """Drop comments, blank lines and a common margin. Other indentation may be the whole answer."""
    lines = (line.rstrip() for line in without_reopening(source).splitlines())
    code = "\n".join(line for line in lines if line and not line.lstrip().startswith("#"))
    return textwrap.dedent(code).splitlines()


def count_steps(source: str) -> int:
    """Count the code's writes to the cluster."""
    return len(_WRITES.findall("\n".join(code_lines(source))))


def removes_things(source: str) -> bool:
    return bool(_REMOVES.search("\n".join(code_lines(source))))


def effort_of(source: str, released: NotebookNode) -> Effort:
    """Rate a cell's code. A given cell is no effort, whatever was done to its comments."""
    code = code_lines(source)
    if not code or any(code == code_lines(cell.source) for cell in released.cells):
        return Effort.NONE
    return Effort.TRIED if _WRITES.search("\n".join(code)) else Effort.LOOKED
