import platform

import pytest


@pytest.fixture
def pretend(monkeypatch):
    """Has Python describe another machine. No program of that machine can run here."""
    monkeypatch.delenv("SCHEDLAB_BIN", raising=False)
    monkeypatch.delenv("SCHEDLAB_BACKEND", raising=False)

    def pretend(system, machine, kernel=""):
        monkeypatch.setattr(platform, "system", lambda: system)
        monkeypatch.setattr(platform, "machine", lambda: machine)
        monkeypatch.setattr(platform, "version", lambda: kernel)

    return pretend


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SCHEDLAB_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"
