"""Builds the zip that Gradescope makes an autograder from."""

import io
import json
import sys
from dataclasses import asdict, replace
from importlib import metadata
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from schedlab.wording import some
from schedlab_grader.classroom import layout
from schedlab_grader.classroom.assignment import LabAssignment
from schedlab_grader.lms.gradescope.marking import not_graded
from schedlab_grader.marking.marks import VERSION
from schedlab_grader.sandbox.access import packages

# The marking process, and the launcher or relay beside a kernel.
_GRADER_MIB = 250
_SCRIPTS = ("setup.sh", "run_autograder")


def _zipped(files: dict[str, bytes]) -> bytes:
    with ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, data in sorted(files.items()):
            entry = ZipInfo(name)
            entry.external_attr = (0o100755 if data.startswith(b"#!") else 0o100644) << 16
            archive.writestr(entry, data, ZIP_DEFLATED)
    return buffer.getvalue()


def _wheel() -> bytes:
    """Pack this very schedlab, which no index has. The labs and their solutions stay behind."""
    files = {
        path.relative_to(package.parent).as_posix(): path.read_bytes()
        for package in packages()
        for path in package.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    for name in ("METADATA", "WHEEL", "entry_points.txt"):
        text = metadata.distribution("schedlab").read_text(name) or ""
        files[f"schedlab-{VERSION}.dist-info/{name}"] = text.encode()
    listing = "".join(f"{name},,\n" for name in files)
    return _zipped(files | {f"schedlab-{VERSION}.dist-info/RECORD": listing.encode()})


def _students(lab: LabAssignment) -> tuple[dict[str, list[str]], list[str]]:
    """Return who is meant by each id and email address, and those who have no address."""
    known: dict[str, list[str]] = {}
    with lab.course.gradebook() as gradebook:
        emails = {one.id: one.email for one in gradebook.students}
    students = lab.exam.students if lab.exam else []
    for student in students:
        for name in filter(None, (student, emails.get(student))):
            known.setdefault(name.casefold(), []).append(student)
    return known, [one for one in students if not emails.get(one) and "@" not in one]


def autograder(lab: LabAssignment) -> tuple[bytes, list[str]]:
    """Return the zip, and what the instructor must know before uploading it."""
    lab.require_sound()
    memory = lab.spec.on("embedded").memory_mib + lab.settings.memory_mib + _GRADER_MIB
    students, lacking = _students(lab)
    exam = f"{layout.EXAMS}/{lab.master.lab}"
    plan = {
        "notebook": lab.path("release").name,
        "released": [path.name for path in lab.path("release").parent.glob("*.ipynb")],
        "checks": f"{exam}/labs" if lab.exam else "lab",
        "settings": asdict(replace(lab.settings, backend="embedded", require_sandbox=False)),
        "students": students,
    }
    unfinished = not_graded(
        "The autograder was stopped before it had finished. Look for a cell that runs very long or "
        f"uses much memory. Your instructor can give it more time, and up to {memory} MB."
    )
    names = sorted({one.name for one in metadata.distributions()} - {"schedlab"})
    texts = {
        "plan.json": json.dumps(plan),
        "master.ipynb": json.dumps(lab.master.node),
        "unfinished.json": json.dumps(unfinished),
        "python.txt": "python={}.{}".format(*sys.version_info),
        "versions.txt": "".join(f"{name}=={metadata.version(name)}\n" for name in names),
    }
    files = {name: text.encode() for name, text in texts.items()}
    files |= {name: Path(__file__).with_name(name).read_bytes() for name in _SCRIPTS}
    files |= {f"{plan['checks']}/{name}": data for name, data in lab.job_files.items()}
    files |= {f"given/{name}": data for name, data in lab.given_files.items()}
    files[f"schedlab-{VERSION}-py3-none-any.whl"] = _wheel()
    by_hand = [
        one.grade_id for one in lab.master.cells if one.is_graded and (one.is_answer or one.is_task)
    ]
    points = sum(worth for key, worth in lab.master.points.items() if key not in by_hand)
    notes = [
        f"In Gradescope, give the autograder {points:g} points, 40 minutes and at least "
        f"{memory} MB. The default of 768 MB is too little."
    ]
    if by_hand:
        notes.append(f"Mark these by hand there: {some(by_hand, 5)}.")
    if others := sorted(set(plan["released"]) - {plan["notebook"]}):
        notes.append(f"Only the lab is marked, and not {some(others, 5)}.")
    if lab.exam:
        files[f"{exam}/exam.json"] = (lab.exam.folder / "exam.json").read_bytes()
        notes.append("The zip holds the exam's secret. Keep it private.")
    if lacking:
        notes.append(
            f"The roster has no email address for {some(lacking, 5)}. They are graded only if "
            "Gradescope has the same student id."
        )
    return _zipped(files), notes
