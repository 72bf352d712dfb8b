"""Finds what is in the cluster only because of code that marking will not run.

Comparing states is not enough: a corrected cell that repeats a step changes nothing, and neither
does one that has dropped the step. So a change is a leftover only if the code that made it had a
word for it which the exercise's cells no longer have.
"""

import re
from typing import NamedTuple

from schedlab_grader.practice.watcher.facts import Fact, State
from schedlab_grader.practice.watcher.runs import Run


class Leftover(NamedTuple):
    fact: Fact
    is_present: bool
    run: Run


def leftovers(runs: list[Run], scene: State, marked_text: str) -> list[Leftover]:
    """`runs` are all since the set-up. `marked_text` is what the exercise's cells now say."""
    changes = _lasting_changes(runs, scene)
    return _summary([one for one in changes if _is_no_longer_said(one, marked_text)], changes)


def possible_leftovers(runs: list[Run], scene: State, marked_text: str) -> list[Leftover]:
    """All that is left of any run with a line which the exercise's cells no longer have."""
    changes, marked = _lasting_changes(runs, scene), _lines(marked_text)
    return _summary([one for one in changes if not _lines(one.run.text) <= marked], changes)


def _lines(text: str) -> set[str]:
    return {line.strip() for line in text.splitlines()} - {""}


def _lasting_changes(runs: list[Run], scene: State) -> list[Leftover]:
    now = runs[-1].after.facts if runs else scene.facts
    return [
        Leftover(fact, fact in now, run)
        for fact, run in _last_changed_by(runs).items()
        if (fact in now) == (fact in run.after.facts) != (fact in scene.facts)
    ]


def _summary(found: list[Leftover], changes: list[Leftover]) -> list[Leftover]:
    """Names an object that one run made or deleted as a whole, and only the new of two values."""
    wholes = {
        whole.fact.subject: whole
        for whole in changes
        if not whole.fact.part
        if whole in found
        or not whole.is_present
        or all(one.run is whole.run for one in changes if one.fact.subject == whole.fact.subject)
    }
    added = {(one.fact.subject, one.fact.part) for one in found if one.is_present}
    kept = {
        wholes.get(one.fact.subject, one)
        for one in found
        if one.is_present or (one.fact.subject, one.fact.part) not in added
    }
    suspects = {one.run for one in found}
    return sorted((one for one in kept if one.run in suspects), key=lambda one: one.fact.phrase)


def _last_changed_by(runs: list[Run]) -> dict[Fact, Run]:
    authors: dict[Fact, Run] = {}
    for run in runs:
        edited = {fact.subject for fact in run.changes if fact.part != "pods"}
        for fact, earlier in authors.items():
            # A manifest drops what an earlier one had, but not what a patch has added.
            is_covered = _has_applied(earlier, fact.subject) or fact not in run.after.facts
            if (
                _has_made(run, fact.subject)
                or (_has_applied(run, fact.subject) and is_covered)
                or (fact.part == "pods" and fact.subject in edited)
            ):
                authors[fact] = run
        authors |= dict.fromkeys(run.changes, run)
    return authors


def _has_made(run: Run, subject: tuple[str, str]) -> bool:
    return subject in run.after.uids and run.after.uids[subject] != run.before.uids.get(subject)


def _has_applied(run: Run, subject: tuple[str, str]) -> bool:
    manifest = run.after.manifests.get(subject)
    return bool(manifest) and manifest != run.before.manifests.get(subject)


def _is_no_longer_said(change: Leftover, now: str) -> bool:
    fact, was_added, then = change.fact, change.is_present, change.run.text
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
