"""Filling a cache for each of the other platforms, from a local server."""

import os
from dataclasses import replace
from urllib.parse import urlsplit

import pytest
from typer.testing import CliRunner

from schedlab.backends.choice import PROGRAMS, choose_backend
from schedlab.backends.programs import tools
from schedlab.backends.programs.sources import SOURCES, Release
from schedlab.cli import install
from schedlab.errors import ClusterError
from tests.platforms.mirror import ETCD, KUBERNETES, SERVER, Mirror, content

KUBECTL = f"{KUBERNETES}/darwin/amd64/kubectl"
ZIP, TAR = f"{ETCD}/etcd-v3.5.30-darwin-arm64.zip", f"{ETCD}/etcd-v3.5.30-linux-arm64.tar.gz"
KIND = "/channel/osx-64/kubernetes-kind-0.31.0-0.tar.bz2"
EACH_LAYOUT = [
    ("osx-64", "kubectl", KUBECTL),
    ("osx-arm64", "etcd", ZIP),
    ("linux-aarch64", "etcd", TAR),
]


@pytest.fixture
def mirror(cache, monkeypatch, pretend):
    """The table keeps its paths, and names this server as every host."""
    pretend("Linux", "x86_64")
    with Mirror() as mirror:
        for sources in SOURCES.values():
            for name, source in sources.items():
                if isinstance(source, Release):
                    fields = ("url", "checksum_url")
                    moved = {f: mirror.url + urlsplit(getattr(source, f)).path for f in fields}
                else:
                    moved = {"channel": f"{mirror.url}/channel"}
                monkeypatch.setitem(sources, name, replace(source, **moved))
        yield mirror


def programs_in(cache):
    return {path.name: path.read_bytes() for path in cache.glob("*/bin/*")}


@pytest.mark.parametrize(
    ("platform", "machine", "builds"),
    [
        (
            "osx-arm64",
            ("Darwin", "arm64"),
            dict.fromkeys([*SERVER, "kubectl"], "osx-arm64") | {"etcd": "darwin-arm64"},
        ),
        ("osx-64", ("Darwin", "x86_64"), {"kind": "osx-64", "kubectl": "darwin/amd64"}),
        (
            "linux-aarch64",
            ("Linux", "aarch64"),
            dict.fromkeys([*SERVER, "kubectl"], "linux/arm64")
            | {"etcd": "linux-arm64", "bwrap": "linux-aarch64"},
        ),
    ],
)
def test_a_cache_filled_here_serves_another_platform_offline(
    mirror, cache, pretend, monkeypatch, platform, machine, builds
):
    result = CliRunner().invoke(install.app, ["--platform", platform], catch_exceptions=False)
    assert f"for {platform} are in {cache}" in result.stdout
    assert programs_in(cache) == {name: content(name, build) for name, build in builds.items()}

    monkeypatch.setenv("SCHEDLAB_CACHE", str(cache.rename(cache.with_name("on a stick"))))
    pretend(*machine)
    mirror.asked.clear()
    tools.install(PROGRAMS[choose_backend()], thorough=True)
    assert mirror.asked == []
    assert all(os.access(tools.program(name), os.X_OK) for name in builds)


@pytest.mark.parametrize(("platform", "name", "path"), [*EACH_LAYOUT, ("osx-64", "kind", KIND)])
def test_a_file_that_fails_its_checksum_is_not_kept(mirror, cache, platform, name, path):
    # Each format still opens with this at its end.
    mirror.files[path] += b"\0" * 8
    with pytest.raises(ClusterError, match=r"does not match its makers' checksum|hash mismatch"):
        tools.install([name], platform)
    assert [path.name for path in cache.iterdir() if path.suffix != ".lock"] == []


@pytest.mark.parametrize(("platform", "name", "path"), EACH_LAYOUT)
def test_a_cut_transfer_is_not_kept(mirror, cache, platform, name, path):
    mirror.cut.add(path)
    with pytest.raises(ClusterError, match=r"(?s)cut short.*schedlab install"):
        tools.install([name], platform)
    assert programs_in(cache) == {}


def test_another_try_fetches_only_what_is_missing(mirror):
    last = f"{KUBERNETES}/linux/arm64/kubectl"
    mirror.cut.add(last)
    with pytest.raises(ClusterError, match=last):
        tools.install(PROGRAMS["embedded"], "linux-aarch64")
    mirror.cut.clear()
    mirror.asked.clear()
    tools.install(PROGRAMS["embedded"], "linux-aarch64")
    assert mirror.asked == [f"{last}.sha256", last]


@pytest.mark.parametrize(
    ("sums", "cause"),
    [
        (None, "404"),
        (b"<html>Sign in to use the campus network</html>", "gives no checksum"),
        (b"0" * 64 + b"  etcd-v3.5.30-darwin-amd64.zip\n", "gives no checksum"),
    ],
)
def test_nothing_is_fetched_without_its_checksum(mirror, sums, cause):
    mirror.files[f"{ETCD}/SHA256SUMS"] = sums
    with pytest.raises(ClusterError, match=cause):
        tools.install(["etcd"], "osx-arm64")
    assert ZIP not in mirror.asked


def test_downloads_go_through_the_proxy(mirror, cache, monkeypatch):
    with Mirror() as proxy:
        for name, value in {"http_proxy": proxy.url, "no_proxy": ""}.items():
            monkeypatch.setenv(name, value)
            monkeypatch.setenv(name.upper(), value)
        tools.install(PROGRAMS["kind"], "osx-64")
    assert mirror.asked == []
    assert {mirror.url + KUBECTL, mirror.url + KIND} <= set(proxy.asked)
    assert programs_in(cache).keys() == {"kind", "kubectl"}
