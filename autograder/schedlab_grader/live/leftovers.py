"""Finds what is in the cluster only because of code that marking will not run.

Comparing states is not enough: a corrected cell that repeats a step changes nothing, and neither
does one that has dropped the step. So a change is a leftover only if the code that made it had a
word for it which the exercise's cells no longer have.
"""

import re
from typing import NamedTuple

from schedlab_grader.live.facts import Fact, State
from schedlab_grader.live.runs import Run


class Leftover(NamedTuple):
    phrase: str
    run: Run


def leftovers(runs: list[Run], scene: State, marked_text: str) -> list[Leftover]:
    """`runs` are all since the set-up. `marked_text` is what the exercise's cells now say."""
    now = runs[-1].after.facts if runs else scene.facts
    found = {
        fact: run
        for fact, run in _last_changed_by(runs).items()
        if (fact in now) == (fact in run.after.facts) != (fact in scene.facts)
        if _is_no_longer_said(fact, fact in now, run.text, marked_text)
    }
    whole = {fact.subject for fact in found if not fact.part}
    gone = {fact.subject for fact in scene.facts - now if not fact.part}
    added = {(fact.subject, fact.part) for fact in found if fact in now}
    return [
        Leftover(fact.phrase if fact in now else f"the removal of {fact.phrase}", run)
        for fact, run in sorted(found.items(), key=lambda item: item[0].phrase)
        if not fact.part or fact.subject not in whole | gone
        if fact in now or (fact.subject, fact.part) not in added
    ]


def _last_changed_by(runs: list[Run]) -> dict[Fact, Run]:
    authors: dict[Fact, Run] = {}
    for run in runs:
        edited = {fact.subject for fact in run.changes if fact.part != "pods"}
        for fact, earlier in authors.items():
            if (
                _has_made(run, fact.subject)
                or (_has_applied(run, fact.subject) and _has_applied(earlier, fact.subject))
                or (fact.part == "pods" and fact.subject in edited)
            ):
                authors[fact] = run
        authors |= dict.fromkeys(run.changes, run)
    return authors


def _has_made(run: Run, subject: tuple[str, str]) -> bool:
    return subject in run.after.uids and run.after.uids[subject] != run.before.uids.get(subject)


def _has_applied(run: Run, subject: tuple[str, str]) -> bool:
    """A manifest takes the place of the one that was applied before it."""
    manifest = run.after.manifests.get(subject)
    return bool(manifest) and manifest != run.before.manifests.get(subject)


def _is_no_longer_said(fact: Fact, was_added: bool, then: str, now: str) -> bool:
    words = (*fact.names, *fact.values) if was_added else fact.names
    if any(_has_word(then, word) and not _has_word(now, word) for word in words if word):
        return True
    then, now = (text.lower().replace("_", "") for text in (then, now))
    return any(
        any(word in then for word in synonyms) and not any(word in now for word in synonyms)
        for synonyms in (fact.to_add if was_added else fact.to_remove)
    )


def _has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w|-\w)", text))
