"""Lists, counts and spelling suggestions, for messages."""

import re
from collections.abc import Iterable
from itertools import accumulate, groupby

# Up to this many nodes, as in the default cluster, text names each one.
FEW_NODES = 4
_MOST_RANGES = 10
_WIDEST_LIST = 80
# The starts of words that are spoken with a vowel first: "an upgrade" and "an ssd", but "a user".
_VOWEL_SOUND = re.compile(r"(?i)\W*(?!u[nst][aeiou]|eu|one\b)([aeiou]|hour|hdd|nvme|ssd)")


def listed(words: Iterable[str], joiner: str = "and") -> str:
    *others, last = list(words) or [""]
    return f"{', '.join(others)} {joiner} {last}" if others else last


def natural(name: str) -> tuple[str, int, str]:
    """A sort key that puts node99 before node100."""
    numbered = re.fullmatch(r"(.*?)([0-9]+)", name)
    return (numbered[1], int(numbered[2]), name) if numbered else (name, -1, name)


def node_ranges(names: Iterable[str]) -> dict[str, int]:
    """Names in order, with each run written as `node04–node30`, and how many each stands for."""

    def run_of(entry: tuple[int, tuple[str, int, str]]) -> tuple[str, int]:
        position, (prefix, number, _) = entry
        return prefix, number - position

    ranges: dict[str, int] = {}
    for _, entries in groupby(enumerate(sorted(map(natural, set(names)))), run_of):
        run = [name for _, (_, _, name) in entries]
        ranges |= {f"{run[0]}–{run[-1]}": len(run)} if len(run) > 2 else dict.fromkeys(run, 1)
    return ranges


def listed_nodes(names: Iterable[str], joiner: str = "and") -> str:
    """List nodes in a line at most, however many. With no `joiner`, only commas part them."""
    words = list(names)
    if len(words) > FEW_NODES:
        ranges = node_ranges(words)
        # A cloud's node names are long.
        widths = accumulate(len(text) for text in list(ranges)[:_MOST_RANGES])
        words = list(ranges)[: max(1, sum(width <= _WIDEST_LIST for width in widths))]
        if left_out := sum(list(ranges.values())[len(words) :]):
            return listed([*words, f"{left_out} more"], joiner or "and")
    return listed(words, joiner) if joiner else ", ".join(words)


def quoted(words: Iterable[str], joiner: str = "or") -> str:
    return listed((f'"{word}"' for word in words), joiner)


def some(items: Iterable[object], most: int) -> str:
    """List the first few items, and say how many more there are."""
    words = list(map(str, items))
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if words[most:] else "")


def counted(count: float, noun: str) -> str:
    return f"{count:.12g} {noun}{'' if count == 1 else 's'}"


def with_article(words: str, *, capital: bool = False) -> str:
    article = "an" if _VOWEL_SOUND.match(words) else "a"
    return f"{article.capitalize() if capital else article} {words}"


def closest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is most likely a misspelling of."""
    from difflib import get_close_matches

    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.7)
    return by_lower_case[matches[0]] if matches else None


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return " Did you mean ...?" if a choice is close to the word, or else nothing."""
    match = closest(word, choices)
    return f' Did you mean "{match}"?' if match else ""


def is_slip(found: str, meant: str) -> bool:
    """Whether the two differ only by capitals, two swapped letters, or one letter more or less.

    One letter in the place of another is no slip: us-east-1a and us-east-1b both exist.
    """
    if re.sub(r"\D", "", found) != re.sub(r"\D", "", meant) or len(meant) < 3:
        return False
    short, long = sorted((found.lower(), meant.lower()), key=len)
    swapped = (long[:i] + long[i + 1] + long[i] + long[i + 2 :] for i in range(len(long) - 1))
    shortened = (long[:i] + long[i + 1 :] for i in range(1, len(long)))
    return short in (long, *swapped, *shortened)
