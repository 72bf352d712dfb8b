import os
import shutil
import sysconfig

import pytest
from nbgrader.api import Gradebook
from nbgrader.converters import GenerateAssignment

from tests.classroom.courses import Course


@pytest.fixture(scope="session")
def empty_gradebook_file(tmp_path_factory):
    """Made once: for a new database nbgrader runs `alembic`, which it seeks on PATH."""
    path = tmp_path_factory.mktemp("gradebook") / "gradebook.db"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
        Gradebook(f"sqlite:///{path}").close()
    return path


@pytest.fixture
def gradebook(empty_gradebook_file, tmp_path):
    with Gradebook(f"sqlite:///{shutil.copy(empty_gradebook_file, tmp_path)}") as opened:
        yield opened


@pytest.fixture(scope="session")
def new_course(tmp_path_factory):
    """As `teach init` leaves it, with the tiny lab. Tests work on copies."""
    return Course.new(tmp_path_factory.mktemp("new") / "course")


@pytest.fixture(scope="session")
def generated_course(new_course, tmp_path_factory):
    course = new_course.copy(tmp_path_factory.mktemp("generated") / "course")
    course.convert(GenerateAssignment)
    return course


@pytest.fixture
def course(generated_course, tmp_path):
    return generated_course.copy(tmp_path / "my course")


@pytest.fixture
def old_course(tmp_path):
    """A course as the first release graded it, with that release's export in marks.csv.

    `tiny` has an essay of 3 points, is due at 12:00 UTC, and gives 0 when late. All four students
    have its 7 automatic points: ann (on time, and 2.5 for the essay), late (by over a day), east
    (on time at +0530, but given 0) and west (late at -0800, but given 7).
    `01-taints` keeps exercises 2, 8 and 10, and ann has them right, a third right, and wrong.
    """
    return Course.released(1, tmp_path / "old course")
