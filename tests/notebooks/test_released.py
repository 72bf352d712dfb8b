"""Notebooks as releases wrote them. Add one for each new format, and never rewrite one."""

from pathlib import Path

import pytest

from tests.commands import schedlab

RELEASED = sorted((Path(__file__).parent / "released").glob("*.ipynb"))


@pytest.mark.parametrize("notebook", RELEASED, ids=lambda path: path.stem)
def test_a_released_solution_still_gets_full_marks(notebook):
    assert '"score": 17' in schedlab("check", notebook, "--json").stdout
