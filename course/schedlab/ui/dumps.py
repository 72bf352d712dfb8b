"""`schedlab.explain_dump`, and how a notebook comes to show an explanation as HTML."""

import os
import sys
from collections.abc import Sequence
from typing import Any

from schedlab.explain import Explanation

Source = str | bytes | os.PathLike[str] | dict[str, Any]


def explain_dump(
    dump: Source | Sequence[Source], target: str | None = None, namespace: str | None = None
) -> Explanation:
    """Explain any cluster from the output of `kubectl get … -o yaml` or `-o json`.

    `dump` is a file, a folder, an archive, text, or a list of those. With no `target`, it
    lists what is stuck. It needs no cluster, and opens no connection.
    """
    from schedlab.explain.dumps import explain_dump as explain

    if "IPython" in sys.modules and (shell := sys.modules["IPython"].get_ipython()):
        show_explanations(shell)
    return explain(dump, target, namespace)


def show_explanations(shell: Any) -> None:
    shell.display_formatter.formatters["text/html"].for_type(Explanation, _explanation_html)


def _explanation_html(explanation: Explanation) -> str:
    from schedlab.ui.explanation import explanation_html

    return explanation_html(explanation)
