"""Progress and news go to standard error, so that standard output can be parsed."""

import sys


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def step(text: str) -> None:
    say(f"{text} ...")
