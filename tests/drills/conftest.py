import pytest

from schedlab_grader.drills.record import record_path
from tests.commands import write_guides_lab

GENTLY = """
@lab.exercise(points=1)
class Gently:
    def check(self, expect):
        closed = [sum("unschedulable" in n["spec"] for n in m.nodes) for m in expect.moments()]
        expect.that(max(closed) < 2, "One node should be closed at a time", "two were", final=True)
        expect.nodes("node01").cordoned()
"""
TASK = (
    '\n<!-- #region task="gently" -->\nGo.\n<!-- #endregion -->\n\n```python answer="gently"\n```\n'
)


@pytest.fixture
def own_topic(tmp_path):
    """A folder with the guide's lab as a topic, and a drill about what happens in between."""
    write_guides_lab("own-node", tmp_path)
    (tmp_path / "labs" / "drills").mkdir()
    topic = (tmp_path / "labs" / "own-node").rename(tmp_path / "labs" / "drills" / "own")
    for name, more in (("exercises.py", GENTLY), ("lab.md", TASK)):
        (topic / name).write_text((topic / name).read_text() + more)
    return tmp_path


@pytest.fixture
def home(cluster, shared_home):
    """The shared cluster's home, with no record of drills."""
    record_path(shared_home).unlink(missing_ok=True)
    yield shared_home
    record_path(shared_home).unlink(missing_ok=True)
