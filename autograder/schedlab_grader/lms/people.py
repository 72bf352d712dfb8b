"""The students on the roster, and the ways in which a platform may name them."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from nbgrader.api import Student

from schedlab.wording import closest


@dataclass(frozen=True)
class Person:
    id: str
    name: str
    email: str
    lms_user_id: str

    def __str__(self) -> str:
        details = ", ".join(filter(None, (self.name, self.email)))
        return f"{self.id} ({details})" if details else self.id


@dataclass(frozen=True)
class Participant:
    """A row of a grading worksheet."""

    # Their email address, ID number and username, as far as the site shows them.
    identities: list[str]
    handed_in_at: datetime | None
    name: str = ""
    # The word before their number, which names every folder when marking is anonymous.
    alias: str = ""

    def is_called(self, name: str) -> bool:
        known = _spellings(self.name) | _spellings(self.alias)
        return not self.name or "".join(_words(name)) in known


def _words(name: str) -> list[str]:
    """Split a name, without case or punctuation. Marks stay: in Thai they tell names apart."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())
    kept = (c for c in folded if c.isspace() or unicodedata.category(c)[0] in "LMN")
    return "".join(kept).split()


def _spellings(name: str) -> set[str]:
    """Return each rotation of the name without spaces, as Canvas and Chinese write names."""
    words = _words(name)
    return {"".join(words[at:] + words[:at]) for at in range(len(words))}


class Roster:
    def __init__(self, students: Iterable[Student]) -> None:
        self.people: dict[str, Person] = {}
        self._by_name: dict[str, list[Person]] = defaultdict(list)
        for one in students:
            name = " ".join(filter(None, (one.first_name, one.last_name)))
            self.people[one.id] = Person(one.id, name, one.email or "", one.lms_user_id or "")
            for spelling in _spellings(name):
                self._by_name[spelling].append(self.people[one.id])

    def named(self, name: str) -> list[Person]:
        words = _words(name)
        people = self._by_name.get("".join(words), [])
        return [one for one in people if sorted(_words(one.name)) == sorted(words)] or people

    def known_as(self, texts: list[str]) -> list[Person]:
        """Return the people whose id or email address is among the texts."""
        wanted = {text.casefold() for text in texts if text}
        people = self.people.values()
        return [one for one in people if wanted & {one.id.casefold(), one.email.casefold()}]

    def resembling(self, name: str) -> list[Person]:
        return self._by_name.get(closest("".join(_words(name)), self._by_name) or "", [])
