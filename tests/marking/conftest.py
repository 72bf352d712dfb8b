"""Each of the two sandboxes, chosen as on a machine that has it."""

import pytest

from schedlab_grader.sandbox.choice import choose_sandbox
from tests.marking.notebooks import programs_without_bubblewrap


@pytest.fixture(scope="module", params=["bubblewrap", "Landlock"])
def sandbox(request, tmp_path_factory):
    if request.param == "Landlock":
        pytest.importorskip("nono_py", reason="nono-py has no wheel for this Python")
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "Landlock":
            variables = programs_without_bubblewrap(tmp_path_factory.mktemp("machine") / "bin")
            for name, value in variables.items():
                patch.setenv(name, value)
        choose_sandbox.cache_clear()
        chosen, problem = choose_sandbox()
    assert not problem
    assert chosen.name == request.param
    yield chosen
    choose_sandbox.cache_clear()
