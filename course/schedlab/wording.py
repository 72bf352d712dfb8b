"""Lists, counts and spelling suggestions, for messages."""

from collections.abc import Iterable


def listed(words: Iterable[str], joiner: str = "and") -> str:
    *others, last = list(words) or [""]
    return f"{', '.join(others)} {joiner} {last}" if others else last


def quoted(words: Iterable[str], joiner: str = "or") -> str:
    return listed((f'"{word}"' for word in words), joiner)


def some(items: Iterable[object], most: int) -> str:
    """The first few, and how many more there are."""
    words = list(map(str, items))
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if words[most:] else "")


def counted(count: float, noun: str) -> str:
    return f"{count:.12g} {noun}{'' if count == 1 else 's'}"


def closest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is most likely a misspelling of."""
    from difflib import get_close_matches

    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.7)
    return by_lower_case[matches[0]] if matches else None


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message, with its leading space, or nothing."""
    match = closest(word, choices)
    return f' Did you mean "{match}"?' if match else ""
