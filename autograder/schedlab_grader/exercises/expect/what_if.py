"""An altered copy of the cluster, in which to ask where a spec could run."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace

from schedlab.kube.verbs.syntax import parse_labels, parse_taint
from schedlab.rules.objects import Obj, labels_of, name_of
from schedlab.rules.snapshot import Snapshot
from schedlab.rules.taints import taints_of, tolerates
from schedlab.wording import listed
from schedlab_grader.exercises.scoring import as_list

Texts = str | Iterable[str]


def altered(
    snapshot: Snapshot, nodes: Texts, tainted: Texts = (), labelled: Texts = ()
) -> Snapshot:
    """Return the snapshot as `kubectl taint` and `label` with `--overwrite` would leave it."""

    def alter(node: Obj) -> Obj:
        node = deepcopy(node)
        for text in as_list(tainted):
            pattern = parse_taint(text, removing=text.endswith("-"))
            kept = [taint for taint in taints_of(node) if not pattern.covers(taint)]
            node["spec"]["taints"] = kept if text.endswith("-") else [*kept, pattern.as_taint()]
        labels = labels_of(node) | (parse_labels(as_list(labelled)) if labelled else {})
        node["metadata"]["labels"] = {k: v for k, v in labels.items() if v is not None}
        return node

    chosen = as_list(nodes)
    return replace(
        snapshot, nodes=[alter(n) if name_of(n) in chosen else n for n in snapshot.nodes]
    )


def supposition(nodes: list[str], tainted: Texts, labelled: Texts) -> str:
    """The alteration in words, to follow the names of these nodes."""
    phrases = [
        f"lost the {noun} {text[:-1]}" if text.endswith("-") else f"the {noun} {text}"
        for noun, texts in (("taint", tainted), ("label", labelled))
        for text in as_list(texts)
    ]
    return f" if {'they' if nodes[1:] else 'it'} had {listed(phrases)}" if phrases else ""


def wildcard_at_work(spec: Obj, tainted: Texts) -> str:
    """Say which wildcard toleration lets a supposed taint through, if any does."""
    added = [parse_taint(text).as_taint() for text in as_list(tainted) if not text.endswith("-")]
    for toleration in spec.get("tolerations", []):
        if any(tolerates(toleration, taint) for taint in added):
            if not toleration.get("key"):
                return "A toleration with no key tolerates every taint."
            if toleration.get("operator") == "Exists":
                return f"A toleration with Exists tolerates every value of {toleration['key']}."
            if not toleration.get("effect"):
                return "A toleration with no effect tolerates every effect."
    return ""
