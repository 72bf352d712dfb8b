import pytest

from schedlab_grader.drills.record import record_path


@pytest.fixture
def home(cluster, shared_home):
    """The shared cluster's home, with no record of drills."""
    record_path(shared_home).unlink(missing_ok=True)
    yield shared_home
    record_path(shared_home).unlink(missing_ok=True)
