"""Reads a record in format 1, as releases 1 and 2 wrote it. The next change stores it anew."""

import json
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from schedlab_grader.classroom.assignment import LabAssignment
from schedlab_grader.classroom.digests import files_digest
from schedlab_grader.classroom.standing.records import Record
from schedlab_grader.classroom.times import TIMESTAMP_FILE
from schedlab_grader.marking.submission import read_side_files
from schedlab_grader.notebooks.reading import Unreadable, peek_at

_RELEASE_1_LIMITS = (
    "cell_seconds",
    "notebook_seconds",
    "memory_mib",
    "processes",
    "submission_mib",
)


def from_format_1(stored: dict[str, Any], lab: LabAssignment, student: str, work: str) -> Record:
    """Migrate a record. `work` is the digest of what is in submitted/ now, or empty."""
    # No digest of today's equals the old one, so other work is still seen to be other work.
    if not work or stored["work"] in _old_digests(lab, student):
        stored = stored | {"work": work or stored["work"]}
    record = Record.from_stored(stored | {"checks": {}, "basis": "", "executed": stored["work"]})
    if stored.get("score") is not None:
        record = replace(record, penalties={lab.notebook: stored["penalty"]})
    if not stored["autograded"]:
        return record
    marked = peek_at(lab.path("autograded", student))  # It has the test cells as they were.
    checks = lab.checks(student, marked if marked.cells else None)
    if stored.get("tests"):
        is_same = stored["checks"] == lab.own_digest
    else:
        is_same = _is_release_1_basis(stored["basis"], lab) or _has_same_copies(lab, student)
    return replace(record, checks=checks if is_same else dict.fromkeys(checks, stored["basis"]))


def _old_digests(lab: LabAssignment, student: str) -> set[str]:
    """Return the digests that format 1 could have given the work, with or without its time."""
    try:
        handed = lab.submission(student)
    except Unreadable as error:
        return {files_digest(str(error).encode(errors="replace"))}
    files = {name: data for name, data in handed.files.items() if name != TIMESTAMP_FILE}
    if lab.exam and (paper := lab.exam.chosen_paper(student, handed.notebook)):
        files[".paper"] = paper.encode()
    digests = {files_digest(handed.notebook, files, {})}
    for step in ("submitted", "autograded"):
        with suppress(OSError):
            stamp = {TIMESTAMP_FILE: lab.path(step, student).with_name(TIMESTAMP_FILE).read_bytes()}
            start = {TIMESTAMP_FILE: stamp[TIMESTAMP_FILE][:100]}
            digests.add(files_digest(handed.notebook, files | stamp, start))
    return digests


def _is_release_1_basis(basis: str, lab: LabAssignment) -> bool:
    """Say whether release 1's one digest of the lab, limits and late rule still holds."""
    limits = {name: asdict(lab.settings)[name] for name in _RELEASE_1_LIMITS}
    now = [lab.course.config.get(n, {}) for n in ("AssignLatePenalties", "LateSubmissionPlugin")]
    rules: list[Any] = [now, [{}, {}], [{}, {"penalty_method": "zero"}]]
    texts = (
        json.dumps(["1.0.0", lab.master.node, limits | more, rule], sort_keys=True, default=str)
        for rule in rules
        for more in ({"backend": None, "require_sandbox": one} for one in (False, True))
    )
    return basis in (files_digest(one.encode(), lab.lab_files, lab.given_files) for one in texts)


def _has_same_copies(lab: LabAssignment, student: str) -> bool:
    """Say whether the instructor's files are still those that were kept with the graded work."""
    folder = lab.path("autograded", student).parent
    places = (folder / "labs" / lab.master.lab, lab.own_checks), (folder, lab.given_files)
    return not folder.is_dir() or all(
        files.items() <= read_side_files(place, lab.settings.submission_mib)[0].items()
        for place, files in places
    )
