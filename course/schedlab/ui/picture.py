"""The cluster as static HTML. The live board draws the same markup, with buttons in it."""

from collections.abc import Mapping
from functools import cache

from jinja2 import Template

from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import CORDON_TAINT, format_taint
from schedlab.ui.assets import asset, template
from schedlab.ui.banner import Banner
from schedlab.ui.picture_cards import SYMBOLS, Cards, cards_of, merged, split_crowds

# The most pods that one card shows.
_PICTURE_PODS = 8
_LIVE_PODS = 400


def picture_html(snapshot: Snapshot) -> str:
    """Return the cluster as a self-contained fragment with no script, and its text escaped."""
    cards = _template().render(cards=merged(cards_of(snapshot)), live=False, cap=_PICTURE_PODS)
    # The ignore classes keep MathJax away from a "$" in a name.
    classes = "slb-theme slb-picture tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}"><style>{picture_css()}</style>{cards}</div>'


def live_cards_html(
    cards: Cards,
    *,
    deadlines: Mapping[str, float],
    chosen_nodes: list[str],
    open_pod: tuple[str, str] | None,
    banner: Banner,
) -> str:
    """Render the cards with buttons. `deadlines` are by uid; `open_pod` is (namespace, name)."""
    return _template().render(
        cards=cards,
        live=True,
        cap=_LIVE_PODS,
        deadlines=deadlines,
        chosen_nodes=chosen_nodes,
        open_pod=open_pod,
        banner=banner,
    )


@cache
def picture_css() -> str:
    # Minified, since it is saved in the notebook once for every picture.
    return " ".join(asset("picture.css").split())


@cache
def _template() -> Template:
    cordon = format_taint(CORDON_TAINT)
    return template("picture.html", symbols=SYMBOLS, split_crowds=split_crowds, cordon_taint=cordon)
