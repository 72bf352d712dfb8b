"""Finds on the roster whoever sent each piece of work. Where there is doubt, it finds nobody."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from schedlab.wording import closest, listed
from schedlab_grader.lms.downloads import Download, Sender
from schedlab_grader.lms.import_records import NOBODY, Imported
from schedlab_grader.lms.worksheet import Participant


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
class Matches:
    # Each by the sender's key.
    students: dict[str, str] = field(default_factory=dict)
    doubts: dict[str, str] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)


def _words(name: str) -> list[str]:
    """Without case or punctuation. Marks stay: in Thai they tell names apart."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold())
    kept = (c for c in folded if c.isspace() or unicodedata.category(c)[0] in "LMN")
    return "".join(kept).split()


class Roster:
    def __init__(self, people: list[Person]) -> None:
        self.people = {person.id: person for person in people}
        self._by_name: dict[str, list[Person]] = defaultdict(list)
        for person in people:
            # The family name may come first or last, and Canvas and Chinese leave out the spaces.
            words = _words(person.name)
            for joined in {"".join(words[at:] + words[:at]) for at in range(len(words))}:
                self._by_name[joined].append(person)

    def named(self, name: str) -> list[Person]:
        words = _words(name)
        people = self._by_name.get("".join(words), [])
        return [one for one in people if sorted(_words(one.name)) == sorted(words)] or people

    def known_as(self, texts: list[str]) -> list[Person]:
        """By ids and email addresses."""
        wanted = {text.casefold() for text in texts if text}
        people = self.people.values()
        return [one for one in people if wanted & {one.id.casefold(), one.email.casefold()}]

    def resembling(self, name: str) -> list[Person]:
        return self._by_name.get(closest("".join(_words(name)), self._by_name) or "", [])


def match_senders(
    download: Download,
    roster: Roster,
    assigned: Mapping[str, str],
    participants: Mapping[str, Participant],
    imported: Mapping[str, Imported],
) -> Matches:
    matches, certain = Matches(), set()
    before = {
        one.key: student for student, one in imported.items() if one.layout == download.layout
    }
    for sender in download.senders:
        key = sender.key
        if assigned.get(key) == NOBODY:
            matches.left_out.append(key)
            continue
        if assigned.get(key) in roster.people:
            people = [roster.people[assigned[key]]]
        else:
            people = _identified(download.layout, sender, roster, participants.get(key))
        if people:
            certain.add(key)
        elif before.get(key) in roster.people:
            people = [roster.people[before[key]]]
        else:
            people = _by_name(download.layout, sender, roster, participants.get(key))
        if len(people) == 1:
            matches.students[key] = people[0].id
        elif people:
            matches.doubts[key] = f"could be {listed(map(str, people), 'or')}."
        else:
            alike = listed(map(str, roster.resembling(sender.name)), "or")
            matches.doubts[key] = "is not on the roster." + (f" Is it {alike}?" if alike else "")
    absent = before.keys() - {sender.key for sender in download.senders}
    _drop_rivals(matches, certain, {key: before[key] for key in absent})
    return matches


def _identified(
    layout: str, sender: Sender, roster: Roster, participant: Participant | None
) -> list[Person]:
    if layout == "canvas":
        return [person for person in roster.people.values() if person.lms_user_id == sender.key]
    if layout == "moodle":
        # The key is no use here: Moodle numbers its participants anew in each assignment.
        return roster.known_as(participant.identities) if participant else []
    return roster.known_as([sender.key])


def _by_name(
    layout: str, sender: Sender, roster: Roster, participant: Participant | None
) -> list[Person]:
    people = roster.named(sender.name)
    if participant and any("@" in text for text in participant.identities):
        # The worksheet's address is not on the roster, so one who has another is someone else.
        return [person for person in people if not person.email]
    if layout != "canvas":
        return people
    people = [person for person in people if not re.fullmatch("[0-9]+", person.lms_user_id)]
    # A roster's own numbers may be Canvas's, or may only look like them.
    same_number = roster.people.get(sender.key)
    if same_number and (same_number in people or not (people or same_number.name)):
        return [same_number]
    return people


def _drop_rivals(matches: Matches, certain: set[str], absent: Mapping[str, str]) -> None:
    """Two senders are never one student. `absent` are those whom only an earlier import had."""
    claims = defaultdict(list)
    for key, student in [*absent.items(), *matches.students.items()]:
        claims[student].append(key)
    for student, keys in claims.items():
        sure = [key for key in keys if key in certain]
        for key in keys:
            if len(keys) > 1 and sure != [key] and key not in absent:
                del matches.students[key]
                others = listed(other for other in keys if other != key)
                matches.doubts[key] = f"matches {student}, but so does {others}."
