"""What a notebook shows in a widget's place once its kernel has gone, instead of an error."""

from typing import Any

from IPython.display import display

LIVE = "slb-live"
_FIRST = ".jp-OutputArea-child:has(.slb-fallback)"
_WORKING = f".{LIVE}:not(.jupyter-widgets-disconnected)"
# Of the fallback and the widget after it, one shows: the widget, for as long as it works.
_STYLE = f"""
{_FIRST} + .jp-OutputArea-child:not(:has({_WORKING})),
{_FIRST}:has(+ .jp-OutputArea-child {_WORKING}) {{ display: none; }}
"""


def display_with_fallback(widget: Any, html: str, text: str) -> None:
    """Display a widget of the class LIVE, after HTML that is saved with the notebook."""
    fallback = f'<div class="slb-fallback"><style>{_STYLE}</style>{html}</div>'
    display({"text/html": fallback, "text/plain": text}, raw=True)
    if widget.comm:
        view = {"application/vnd.jupyter.widget-view+json": widget.get_view_spec()}
        display(view | {"text/plain": ""}, raw=True)
