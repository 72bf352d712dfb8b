"""Finds on the roster whoever sent each piece of work. Where there is doubt, it finds nobody."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from schedlab.wording import listed
from schedlab_grader.classroom.standing.attempts import NOBODY, Imported, Unowned
from schedlab_grader.lms.imports.downloads import Download
from schedlab_grader.lms.people import Participant, Person, Roster


@dataclass(frozen=True)
class Matches:
    # Each by the sender's key.
    students: dict[str, str] = field(default_factory=dict)
    doubts: dict[str, Unowned] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)

    def doubt(self, key: str, reason: str, people: list[Person], is_anybodys: bool = False) -> None:
        self.doubts[key] = Unowned(reason, sorted({person.id for person in people}), is_anybodys)


def match_senders(
    download: Download,
    roster: Roster,
    assigned: Mapping[str, str],
    participants: Mapping[str, Participant],
    imported: Mapping[str, Imported],
) -> Matches:
    matches, certain, platform = Matches(), set(), download.platform
    before = {one.key: student for student, one in imported.items() if one.layout == platform.name}
    for sender in download.senders:
        key, row = sender.key, participants.get(sender.key)
        if assigned.get(key) == NOBODY:
            matches.left_out.append(key)
            continue
        people = platform.identify(key, roster, row)
        if assigned.get(key) in roster.people:
            people = [roster.people[assigned[key]]]
        elif row and not row.is_called(sender.name):
            reason = f'is "{row.name}" in the worksheet, so this may be the folder of a group.'
            matches.doubt(key, reason, people + roster.resembling(sender.name), is_anybodys=True)
            continue
        if people:
            certain.add(key)
        elif before.get(key) in roster.people:
            people = [roster.people[before[key]]]
        else:
            people = platform.by_name(key, sender.name, roster, row)
        if len(people) == 1:
            matches.students[key] = people[0].id
        elif people:
            matches.doubt(key, f"could be {listed(map(str, people), 'or')}.", people)
        else:
            alike = roster.resembling(sender.name)
            guess = f" Is it {listed(map(str, alike), 'or')}?" if alike else ""
            matches.doubt(key, f"is not on the roster.{guess}", alike, is_anybodys=True)
    absent = before.keys() - {sender.key for sender in download.senders}
    _drop_rivals(matches, certain, {key: before[key] for key in absent})
    return matches


def _drop_rivals(matches: Matches, certain: set[str], absent: Mapping[str, str]) -> None:
    """Doubt senders who match the same student. `absent` were only in an earlier import."""
    senders = defaultdict(list)
    for key, student in [*absent.items(), *matches.students.items()]:
        senders[student].append(key)
    for student, keys in senders.items():
        sure = [key for key in keys if key in certain]
        for key in keys:
            if len(keys) > 1 and sure != [key] and key not in absent:
                del matches.students[key]
                others = listed(other for other in keys if other != key)
                matches.doubts[key] = Unowned(
                    f"matches {student}, but so does {others}.", [student]
                )
