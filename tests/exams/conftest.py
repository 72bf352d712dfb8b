import pytest

from tests.classroom.courses import Course
from tests.commands import write_guides_lab

ROSTER = "id,first name,last name\nann,Ann,Lee\nbob,Bob,Roy\ncy,Cy,Wu\ndee,Dee,Oz\n"


@pytest.fixture(scope="session")
def enrolled_course(tmp_path_factory):
    """Four students, the tiny lab, and the guide's lab that draws. Tests work on copies."""
    root = write_guides_lab("own-node", tmp_path_factory.mktemp("enrolled") / "course")
    course = Course.new(root, "midterm")
    (root / "class.csv").write_text(ROSTER)
    course.call("roster", "class.csv")
    return course


@pytest.fixture
def course(enrolled_course, tmp_path):
    return enrolled_course.copy(tmp_path / "my course")
