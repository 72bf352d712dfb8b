import os
import shutil
import sysconfig

import pytest
from nbgrader.api import Gradebook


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
