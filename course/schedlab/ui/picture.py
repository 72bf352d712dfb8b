"""The cluster as HTML: a card for each node, and a tray of waiting pods.

The live board draws the same markup as the static picture, with buttons in it.
"""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

from jinja2 import Template

from schedlab.kube.tables import notable_labels
from schedlab.rules.layout import CONTROL_PLANE_KEY, GPU, SYSTEM_NAMESPACES, ZONE
from schedlab.rules.objects import (
    Obj,
    condition,
    controller_of,
    dig,
    is_cordoned,
    is_finished,
    is_mirror,
    is_ready,
    is_terminating,
    labels_of,
    name_of,
    namespace_of,
    node_of,
    phase_of,
    status_of,
    uid_of,
    workload_name,
)
from schedlab.rules.requests import RESIZE_PENDING
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import (
    AUTOMATIC_PREFIX,
    CORDON_TAINT,
    format_taint,
    seconds_until_eviction,
    taints_of,
)
from schedlab.rules.volumes import node_terms, reaches
from schedlab.rules.workloads import HASH_LABEL
from schedlab.ui.assets import asset, template
from schedlab.ui.gauges import Gauge, gauges_of
from schedlab.wording import counted, listed_nodes, natural, some

# Each state has a shape as well as a colour. Unusual ones come first, ahead of any cap.
SYMBOLS = {"failed": "✗", "leaving": "◐", "waiting": "○", "running": "●", "done": "✓"}
_NAMED_SIBLINGS = 6
_NAMED_BARE_PODS = 12
# With more nodes than this, cards are small and their pods are mostly squares.
ROOMY_NODES = 8
_MOST_DENSE_ROWS = 6
_MOST_LABELS = 6
_MOST_STILL_CARDS = 40
# The most pods that one card shows.
_PICTURE_PODS = 8
_LIVE_PODS = 400


class PodChip(NamedTuple):
    uid: str
    name: str
    namespace: str
    short_name: str
    # The workload that made it, if any.
    family: str
    status: str
    state: str
    # The seconds that a NoExecute taint gives the pod, in all.
    grace: int | None
    # Why its kubelet holds back a resize in place, if it does.
    resize: str


class Tag(NamedTuple):
    """A taint or a label."""

    text: str
    head: str
    effect: str = ""
    removable: bool = True


class NodeCard(NamedTuple):
    name: str
    ready: bool
    cordoned: bool
    zone: str
    gauges: list[Gauge]
    taints: list[Tag]
    labels: list[Tag]
    volumes: list[tuple[str, str, str]]
    pods: list[PodChip]
    system_pods: list[PodChip]
    more_labels: list[Tag]


class Cards(NamedTuple):
    nodes: list[NodeCard]
    pending: list[PodChip]
    system_pending: list[PodChip]
    is_dense: bool


def cards_of(snapshot: Snapshot) -> Cards:
    nodes = snapshot.nodes_by_name
    placed: dict[str, list[Obj]] = defaultdict(list)
    for pod in snapshot.pods:
        # A pod that names a node which does not exist waits like any other.
        placed[node_of(pod) if node_of(pod) in nodes else ""].append(pod)
    is_dense = len(nodes) > ROOMY_NODES
    # A volume that every node reaches says nothing about where a pod can go.
    volumes = [] if is_dense else [v for v in snapshot.persistentvolumes if node_terms(v)]
    gauges = gauges_of(snapshot, placed)
    cards = [_card(nodes[n], placed[n], volumes, gauges[n]) for n in sorted(nodes, key=natural)]
    return Cards(cards, *_chips(placed[""]), is_dense=is_dense)


def _merged(cards: list[NodeCard], *, with_pods: bool = False) -> list[NodeCard]:
    """Merge the cards of empty nodes that look alike, and of occupied ones if too many remain."""
    alike: dict[object, list[NodeCard]] = defaultdict(list)
    for card in cards:
        if with_pods:  # CPU, memory and each device's holder would keep every card apart.
            counts = [g._replace(devices=()) for g in card.gauges if g.devices or "/" in g.name]
            card = card._replace(gauges=counts)
        look = card.ready, card.cordoned, card.zone, *card.gauges
        is_apart = card.pods and not with_pods
        alike[card.name if is_apart else (look, *card.taints, *card.labels)].append(card)
    if len(alike) > _MOST_STILL_CARDS and not with_pods:
        return _merged(cards, with_pods=True)
    return [
        same[0]._replace(
            name=listed_nodes((card.name for card in same), ""),
            pods=sorted((chip for card in same for chip in card.pods), key=_place_of),
        )
        for same in alike.values()
    ]


def split_crowds(
    chips: list[PodChip], is_dense: bool = False
) -> tuple[list[PodChip], dict[str, list[PodChip]]]:
    """Return the pods that there is room to name, and by workload those that are too many."""
    families: dict[str, list[PodChip]] = defaultdict(list)
    for chip in chips:
        families[chip.family].append(chip)
    siblings, bare = (0, _NAMED_SIBLINGS) if is_dense else (_NAMED_SIBLINGS, _NAMED_BARE_PODS)
    crowds = {
        family: members
        for family, members in sorted(families.items())
        if len(members) > (siblings if family else bare)
    }
    if is_dense and len(crowds) > _MOST_DENSE_ROWS:  # As on a real cluster's node.
        return [], {"": chips}
    return [chip for chip in chips if chip.family not in crowds], crowds


def _card(node: Obj, pods: list[Obj], volumes: list[Obj], gauges: list[Gauge]) -> NodeCard:
    labels = notable_labels(node)
    zone = labels.pop(ZONE, "")
    labels.pop(CONTROL_PLANE_KEY, None)  # The node's name says as much.
    own, system = _chips(pods, node)
    tags = [
        Tag(f"{key}={value}", _brief(key) + (f"={value}" if value else ""))
        for key, value in sorted(labels.items())
    ]
    # A cloud's node has dozens. Those that people set have no prefix.
    few = [tag for tag in tags if "/" not in tag.text] if tags[_MOST_LABELS:] else tags
    return NodeCard(
        name=name_of(node),
        ready=is_ready(node),
        cordoned=is_cordoned(node),
        zone=zone,
        gauges=gauges,
        taints=[_taint_tag(taint) for taint in taints_of(node)],
        labels=few,
        more_labels=[tag for tag in tags if tag not in few],
        volumes=sorted(_volume_tag(volume) for volume in volumes if reaches(node, volume)),
        pods=own,
        system_pods=system,
    )


def _volume_tag(volume: Obj) -> tuple[str, str, str]:
    """Return a volume's name, its size, and "free", "Released" or the claim that it serves."""
    claim = dig(volume, "spec", "claimRef", "name")
    use = f"claim {claim}" if claim else "free"
    if phase_of(volume) in ("Released", "Failed"):
        use = phase_of(volume)
    return name_of(volume), dig(volume, "spec", "capacity", "storage"), use


def _brief(key: str) -> str:
    """Abbreviate a `kubernetes.io` prefix, which would fill a card."""
    prefix, _, name = key.rpartition("/")
    return f"…/{name}" if prefix.endswith("kubernetes.io") else key


def without_domain(name: str) -> str:
    """Shorten a node's host name. Some nodes are named by their address, which stays whole."""
    host = name.partition(".")[0]
    return name if host.isdecimal() else host


def _taint_tag(taint: Obj) -> Tag:
    head = _brief(taint["key"]) + (f"={taint['value']}" if taint.get("value") else "")
    removable = not taint["key"].startswith(AUTOMATIC_PREFIX)
    return Tag(format_taint(taint), head, taint["effect"], removable)


def _chips(pods: list[Obj], node: Obj | None = None) -> tuple[list[PodChip], list[PodChip]]:
    """Return chips for the student's pods, and chips for the system's pods."""
    chips = sorted((_chip(pod, node) for pod in pods), key=_place_of)
    return (
        [chip for chip in chips if chip.namespace not in SYSTEM_NAMESPACES],
        [chip for chip in chips if chip.namespace in SYSTEM_NAMESPACES],
    )


def _place_of(chip: PodChip) -> tuple[int, bool, str, str]:
    return list(SYMBOLS).index(chip.state), bool(chip.family), chip.namespace, chip.name


def _chip(pod: Obj, node: Obj | None) -> PodChip:
    state, status = _state(pod), status_of(pod)
    # On a node that is down, the node's own card says it.
    if (
        state == "running"
        and node
        and is_ready(node)
        and condition(pod, "Ready").get("status") == "False"
    ):
        state, status = "waiting", "not Ready"
    may_be_evicted = state in ("running", "waiting")
    return PodChip(
        uid=uid_of(pod),
        name=name_of(pod),
        namespace=namespace_of(pod),
        short_name=_short_name(pod),
        family="" if is_mirror(pod) else workload_name(pod),
        status=status,
        state=state,
        grace=seconds_until_eviction(pod, node) if node and may_be_evicted else None,
        resize=condition(pod, RESIZE_PENDING).get("reason", ""),
    )


def _state(pod: Obj) -> str:
    if is_finished(pod):
        return "done" if phase_of(pod) == "Succeeded" else "failed"
    if is_terminating(pod):
        return "leaving"
    return "running" if status_of(pod) == "Running" else "waiting"


def _short_name(pod: Obj) -> str:
    """Return the pod's name without its template hash, and with any unusual namespace."""
    name, template = name_of(pod), labels_of(pod).get(HASH_LABEL)
    if template and controller_of(pod):
        name = name.replace(f"-{template}-", "…")
    is_usual = namespace_of(pod) in ("default", *SYSTEM_NAMESPACES)
    return name if is_usual else f"{namespace_of(pod)}/{name}"


def picture_html(snapshot: Snapshot) -> str:
    """Return the cluster as a self-contained fragment with no script, and its text escaped."""
    if (cards := cards_of(snapshot)).is_dense:
        cards = cards._replace(nodes=_merged(cards.nodes))
    drawn = _template().render(cards=cards, live=False, cap=_PICTURE_PODS)
    # The ignore classes keep MathJax away from a "$" in a name.
    classes = "slb-theme slb-picture tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}"><style>{picture_css()}</style>{drawn}</div>'


def live_cards_html(cards: Cards, **state: object) -> str:
    """Render the cards with buttons.

    `state` is `deadlines` by uid, `chosen_nodes`, `open_pod` as (namespace, name), and `banner`.
    """
    return _template().render(state, cards=cards, live=True, cap=_LIVE_PODS)


@cache
def picture_css() -> str:
    # Minified, since it is saved in the notebook once for every picture.
    return " ".join(asset("picture.css").split())


@cache
def _template() -> Template:
    helpers = {one.__name__: one for one in (split_crowds, without_domain, some, counted)}
    cordon = format_taint(CORDON_TAINT)
    return template("picture.html", symbols=SYMBOLS, cordon_taint=cordon, gpu=GPU, **helpers)
