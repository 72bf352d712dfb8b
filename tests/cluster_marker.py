"""Keeps the `cluster` marker true, so that `make test-quick` stays quick.

A test gets the marker from its fixtures, or by hand. In any other test a cluster cannot start,
and to try is a failure.
"""

import shlex
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

_FIXTURES = {"shared_home", "own_home"}
_MARKERS = {"core", "kind", "browser", "install", "hub", "long"}
_ADVICE = "This test starts a cluster. Mark it with @pytest.mark.cluster."
_TRIED = pytest.StashKey[Path]()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        markers = {marker.name for marker in item.iter_markers()}
        if _FIXTURES.intersection(item.fixturenames) or _MARKERS & markers:
            item.add_marker(pytest.mark.cluster)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """A hook and not a fixture, so that it also covers the fixtures of a module."""
    if item.get_closest_marker("cluster"):
        return (yield)
    with TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        tried = item.stash[_TRIED] = Path(name, "tried")
        etcd = Path(name, "etcd")
        etcd.write_text(f"#!/bin/sh\necho '{_ADVICE}' | tee {shlex.quote(str(tried))}; exit 1\n")
        etcd.chmod(0o755)
        patch.setenv("SCHEDLAB_BIN", name)
        patch.setenv("SCHEDLAB_BACKEND", "embedded")
        return (yield)


@pytest.fixture(autouse=True)
def _only_marked_tests_use_a_cluster(request, monkeypatch):
    tried = request.node.stash.get(_TRIED, None)
    if tried:
        # The shared cluster may be running in the default home.
        monkeypatch.setenv("SCHEDLAB_HOME", str(tried.with_name("home")))
    yield
    assert not (tried and tried.exists()), _ADVICE
