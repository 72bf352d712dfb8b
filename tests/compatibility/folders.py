"""Students' folders as releases left them.

folder-1.tar.xz is from release 1's `schedlab start`, with its first lab worked to 8 of 17 points.
"""

import json
import tarfile
from pathlib import Path

RELEASED = Path(__file__).parent / "released"


def release_1_folder(folder):
    with tarfile.open(RELEASED / "folder-1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def released_drills(release, folder):
    """Unpack labs/drills, as an exam copies it. Return the papers that the release made from it."""
    with tarfile.open(RELEASED / f"drills-{release}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return json.loads((folder / "papers.json").read_text())


def release_2_exam(folder):
    """Unpack exams/midterm and source/midterm, which has its papers beside the notebook."""
    with tarfile.open(RELEASED / "exam-1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "source" / "midterm"
