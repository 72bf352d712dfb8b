"""The errors that people see. Each message names the cause and the next step."""

from collections.abc import Iterable


class SchedlabError(Exception):
    """Anything that schedlab can explain in a few lines."""

    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of a traceback.
        return [f"\x1b[31m{type(self).__name__}\x1b[0m: {self}"]


class InputError(SchedlabError):
    """The request was wrong, or Kubernetes refused it. The cluster itself is fine."""


class ClusterError(SchedlabError):
    """The cluster or its tools are not working. It says nothing about anyone's answer.

    `advice` is the next step for the owner of a practice cluster. A grader reports only `cause`.
    """

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause} {advice}" if advice else cause)
        self.cause = cause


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
