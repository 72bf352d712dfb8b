"""Predictions and diagnoses. They are kept in the cluster, so that they too are facts about it."""

import json
import re
from collections.abc import Mapping
from typing import Any

from schedlab.errors import InputError
from schedlab.kube.cluster import Cluster
from schedlab.rules.objects import Obj, dig, name_of, namespace_of

_MAPS = "/api/v1/namespaces/default/configmaps"
_NAME = "schedlab-answer"
_MAX_BYTES = 10_000


def _plain(value: object) -> object:
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    raise InputError(
        f"An answer is text, a number, True or False, or a list or dict of those, not {value!r}."
    )


def record_answers(cluster: Cluster, values: Mapping[str, object]) -> dict[str, Any]:
    """Add these answers to the scene's, and return all of them. `...` means not answered yet."""
    given = {key: value for key, value in values.items() if value is not ...}
    text = json.dumps(read_answers(cluster) | given, default=_plain)
    if len(text) > _MAX_BYTES:
        raise InputError(f"That answer is over {_MAX_BYTES} characters. The task asks for less.")
    if given:
        cluster.connection.api.delete(f"{_MAPS}/{_NAME}")
        cluster.connection.api.post(_MAPS, {"metadata": {"name": _NAME}, "data": {"answers": text}})
    answers: dict[str, Any] = json.loads(text)
    return answers


def read_answers(cluster: Cluster) -> dict[str, Any]:
    return answers_in(cluster.connection.api.find(f"{_MAPS}/{_NAME}"))


def holds_answers(obj: Obj) -> bool:
    return (obj["kind"], namespace_of(obj), name_of(obj)) == ("ConfigMap", "default", _NAME)


def answers_in(config_map: Obj | None) -> dict[str, Any]:
    text = dig(config_map, "data", "answers", default="")
    try:
        answers = json.loads(text[:_MAX_BYTES])
    except (ValueError, RecursionError):
        return {}
    return answers if isinstance(answers, dict) else {}


def misplaced_quotes(answers: Mapping[str, object]) -> list[str]:
    """A sentence for each list whose items share one pair of quotes. It gives nothing away."""
    sentences = []
    for key, given in answers.items():
        texts = given if isinstance(given, list) else [given]
        joined = [text for text in texts if isinstance(text, str) and _is_a_list(text, given)]
        if joined:
            items = [item for text in texts for item in re.findall(r"""[^][,\s"']+""", str(text))]
            sentences.append(
                f"{json.dumps(joined[0][:80], ensure_ascii=False)} is one piece of text, since it "
                "has one pair of quotes. Give each item its own: "
                f"{key}={json.dumps(items[:12], ensure_ascii=False)}"
            )
    return sentences


def _is_a_list(text: str, given: object) -> bool:
    if isinstance(given, list):
        return bool(re.search(r"\S\s*,\s*\S|node\d+\s+node\d", text))
    return text.startswith("[") and text.endswith("]") and bool(text[1:-1].strip())


def means(given: object, right: object) -> bool:
    """Whether an answer is right in any reasonable spelling. A right set accepts any order."""
    if isinstance(right, Mapping):
        return (
            isinstance(given, dict)
            and given.keys() == right.keys()
            and all(means(given[key], value) for key, value in right.items())
        )
    if isinstance(right, set | frozenset | list | tuple):
        if isinstance(given, str):
            given = [] if _word(given) == "none" else re.findall(r"[^,\s]+", given)
        if not isinstance(given, list):
            return False
        if isinstance(right, set | frozenset):
            return set(map(_word, given)) == set(map(_word, right))
        return list(map(_word, given)) == list(map(_word, right))
    if isinstance(given, list) and len(given) == 1:
        given = given[0]
    return _word(given) == _word(right)


def disputed_words(given: object, right: object) -> set[str]:
    """The names that only one of the two answers has."""
    ours, theirs = (set(re.findall(r"[\w.-]+", str(one).casefold())) for one in (given, right))
    return ours ^ theirs


def _word(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    word = str(value).strip().casefold()
    return {"yes": "true", "no": "false"}.get(word, word)
