"""An exercise and its result, for the top of the board."""

import re

from schedlab.rules.layout import SYSTEM_NAMESPACES
from schedlab.rules.objects import name_of, namespace_of
from schedlab.ui.banner import Banner
from schedlab.wording import natural
from schedlab_grader.exercises.results import Result

# Not a label's key or value, which may well be spelt like a pod.
_NAME = re.compile(r"(?<![\w=.-])[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?(?![\w=-])")
_RANGE = re.compile(r"(node\d+)–(node\d+)")


def scene_banner(lab: str, title: str) -> Banner:
    return Banner(lab, title, detail="The scene is set. Run your answer, then the check.")


def result_banner(lab: str, title: str, result: Result) -> Banner:
    worst_first = sorted(result.mistakes, key=lambda mistake: not mistake.is_final)
    details = [*(mistake.sentence for mistake in worst_first), *result.notes]
    state, detail = result.state, details[0] if details else ""
    return Banner(lab, title, state.sign, state.colour, result.headline, detail, *named_by(result))


def named_by(result: Result) -> tuple[list[str], list[str]]:
    """The nodes, and the pods and workloads, that the failed expectations name."""
    if (now := result.snapshot) is None:
        return [], []
    all_nodes = sorted(map(name_of, now.nodes), key=natural)
    own = (obj for obj in (*now.pods, *now.workloads) if namespace_of(obj) not in SYSTEM_NAMESPACES)
    all_pods = list(dict.fromkeys(map(name_of, own)))
    nodes, pods = [], []
    for mistake in result.mistakes:
        # "All three should be tainted, but node02 is not" is about node02.
        texts = [mistake.found, mistake.why, mistake.expected]
        if mistake.culprits is not None:
            texts = [mistake.culprits]
        nodes += next(filter(None, (_named(text, all_nodes) for text in texts)), [])
        pods += _named(" ".join(texts), all_pods)
    return nodes, pods


def _named(text: str, known: list[str]) -> list[str]:
    words = set(_NAME.findall(text))
    for first, last in _RANGE.findall(text):
        if first in known and last in known:
            words.update(known[known.index(first) : known.index(last)])
    return [name for name in known if name in words]
