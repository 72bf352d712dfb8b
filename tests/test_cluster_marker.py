from tests.commands import ROOT, run

TESTS = """
import contextlib, pytest, schedlab

@pytest.fixture(scope="module")
def own_home():
    pass

def test_marked_by_its_fixture(own_home):
    raise AssertionError

def test_that_hides_its_start():
    with contextlib.suppress(schedlab.ClusterError):
        schedlab.connect()
"""


def test_a_test_that_starts_a_cluster_is_left_out_or_fails(tmp_path, monkeypatch):
    (tmp_path / "test_it.py").write_text(TESTS)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=":")
    options = ["-p", "tests.cluster_marker", "-p", "no:pytest-kind", "-m", "not cluster"]
    done = run("pytest", *options, cwd=tmp_path, check=False)
    assert "Mark it with @pytest.mark.cluster" in done.stdout
    assert "1 passed, 1 deselected" in done.stdout
    assert done.returncode == 1
