"""What the explainer may say in an exam: the facts, but no fix and no guess at what was meant."""

import re
from dataclasses import replace

from schedlab.explain.explanation import Explanation, StuckGroup
from schedlab.explain.verdict import Verdict

_GUESS = re.compile(r" ?Did you mean [^?]*\?")


def facts_only(story: Explanation) -> Explanation:
    def fact(text: str) -> str:
        return _GUESS.sub("", text)

    verdicts = {
        node: Verdict([replace(r, message=fact(r.message), suggestion="") for r in verdict.reasons])
        for node, verdict in story.verdicts.items()
    }
    causes = [
        StuckGroup(cause, [one._replace(detail=fact(one.detail)) for one in stuck])
        for cause, stuck in story.causes
    ]
    notes = list(map(fact, story.notes))
    if story.recipe:
        notes.append("No fix is offered in an exam.")
    headline = fact(story.headline)
    return replace(
        story, headline=headline, verdicts=verdicts, causes=causes, notes=notes, recipe=None
    )
