"""`drill` in a notebook, where Run All may call `start` at any time."""

import pytest

from schedlab import InputError
from schedlab_grader import open_drills
from tests.drills.shell import drill as in_a_terminal


@pytest.fixture
def drill(home, own_topic, monkeypatch):
    monkeypatch.chdir(own_topic)
    return open_drills()


def test_a_drill_under_way_is_kept_until_it_is_passed_or_skipped(drill, home, cluster):
    drill.start("reserve-a-node")
    task = repr(drill.start("gently"))
    assert "(gently, " in task  # The first held no work.
    assert repr(drill.show()) == task
    scene = home.scene_file.read_text()
    assert "still under way" in repr(drill.start())
    cluster.cordon("node01")
    assert "still under way" in repr(open_drills().start("own"))
    assert '`drill.skip("reserve-a-node", seed=0)`' in repr(drill.start("reserve-a-node", seed=0))
    with pytest.raises(InputError):
        drill.start("gnetly")
    assert home.scene_file.read_text() == scene
    assert "Passed" in repr(drill.check())
    assert "still under way" not in repr(drill.start("gently"))

    cluster.cordon("node02")
    assert "(reserve-a-node, " in repr(drill.skip("reserve-a-node"))
    cluster.reset()
    lost = repr(drill.show())
    assert "Set it again with `drill.again()`" in lost
    assert "The scene is set" not in lost
    assert "still under way" not in repr(drill.start("own"))


def test_the_check_says_to_go_on_or_to_start_over_and_never_both(drill, home, cluster):
    def last_lines():
        printed = in_a_terminal(home, "check", check=False).stdout
        for text in printed, repr(drill.check()):
            assert text.lower().count("go on") + text.lower().count("start over") == 1
            yield text.splitlines()[-1]

    drill.start("gently")
    cluster.cordon("node02")
    assert list(last_lines()) == ["Go on and check again."] * 2
    cluster.cordon("node01")
    terminal, notebook = last_lines()
    assert terminal.endswith("Start over with `schedlab drill start --again`.")
    assert notebook.endswith("Start over with `drill.again()`.")
