"""What each platform is given, and what the others are told."""

import subprocess
import sys

import pytest
from typer.testing import CliRunner

from schedlab.backends import lifecycle
from schedlab.backends.choice import PROGRAMS, choose_backend
from schedlab.backends.home import Home
from schedlab.backends.programs.platforms import this_platform
from schedlab.cli import doctor, install
from schedlab.errors import SchedlabError
from tests.commands import ROOT, schedlab

ROSETTA = "Darwin Kernel Version 24.5.0: root:xnu-11417.121.6~2/RELEASE_ARM64_T8112"


@pytest.mark.parametrize(
    ("machine", "platform", "backend"),
    [
        (("Linux", "x86_64"), "linux-64", "embedded"),
        (("Linux", "aarch64"), "linux-aarch64", "embedded"),
        (("Darwin", "arm64"), "osx-arm64", "embedded"),
        (("Darwin", "x86_64", ROSETTA), "osx-arm64", "embedded"),
        (("Darwin", "x86_64"), "osx-64", "kind"),
    ],
)
def test_each_machine_has_a_backend(pretend, monkeypatch, tmp_path, machine, platform, backend):
    pretend(*machine)
    assert (this_platform(), choose_backend()) == (platform, backend)
    monkeypatch.setenv("SCHEDLAB_BIN", str(tmp_path))
    assert choose_backend() == backend


@pytest.mark.parametrize(
    ("machine", "backend", "advice"),
    [
        (("Windows", "AMD64"), None, "wsl --install"),
        (("MINGW64_NT-10.0", "x86_64"), None, "wsl --install"),
        (("Linux", "armv7l"), None, "Linux on armv7l.*Codespaces"),
        (("Linux", "riscv64"), "kind", "Linux on riscv64.*Codespaces"),
        (("FreeBSD", "amd64"), None, "FreeBSD on amd64.*Codespaces"),
        (("Darwin", "x86_64"), "embedded", "--backend kind"),
    ],
)
def test_a_platform_is_refused_before_any_download(
    pretend, cache, tmp_path, machine, backend, advice
):
    pretend(*machine)
    options = ["--backend", backend] if backend else []
    with pytest.raises(SchedlabError, match=advice) as refusal:
        CliRunner().invoke(install.app, options, catch_exceptions=False)
    with pytest.raises(SchedlabError, match=advice):
        lifecycle.up(Home(tmp_path / "home"), backend=backend)
    diagnosis = CliRunner().invoke(doctor.app, options)
    assert (diagnosis.exit_code, str(refusal.value) in diagnosis.stdout) == (1, True)
    assert not cache.exists()


def test_an_intel_mac_with_no_engine_is_not_sent_to_the_other_backend(
    pretend, cache, tmp_path, monkeypatch
):
    pretend("Darwin", "x86_64")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SchedlabError, match="no other backend"):
        lifecycle.up(Home(tmp_path / "home"))
    assert not cache.exists()


def test_make_refuses_a_platform_before_it_installs_python_packages(tmp_path, pretend):
    (tmp_path / "course").symlink_to(ROOT / "course")
    (tmp_path / "site").mkdir()
    (tmp_path / "site/platform.py").write_text(
        "def system(): return 'Linux'\ndef machine(): return 'armv7l'\n"
    )
    # With no site-packages, as in a Python that has nothing installed.
    python = f"PYTHON=PYTHONPATH=site:course {sys.executable} -S"
    command = ["make", "-f", ROOT / "Makefile", python, ".venv/bin/python"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "no programs for Linux on armv7l" in done.stderr
    assert not (tmp_path / ".venv").exists()


@pytest.mark.parametrize(
    ("platform", "from_makers", "from_conda"),
    [
        (
            "linux-64",
            "",
            "etcd kube-apiserver kube-scheduler kube-controller-manager kubectl bwrap",
        ),
        (
            "linux-aarch64",
            "etcd kube-apiserver kube-scheduler kube-controller-manager kubectl",
            "bwrap",
        ),
        ("osx-arm64", "etcd", "kube-apiserver kube-scheduler kube-controller-manager kubectl"),
        ("osx-64", "kubectl", "kind"),
    ],
)
def test_a_dry_run_prints_each_program_and_its_source(
    pretend, cache, platform, from_makers, from_conda
):
    printed = schedlab("install", "--platform", platform, "--dry-run").stdout
    sources = dict(line.split(maxsplit=1) for line in printed.splitlines())
    assert [name for name in sources if sources[name].startswith("https://")] == from_makers.split()
    assert [
        name for name in sources if sources[name].startswith("conda-forge ")
    ] == from_conda.split()
    assert not cache.exists()


def test_an_unknown_platform_gets_the_list():
    done = schedlab("install", "--platform", "win-64", "--dry-run", check=False)
    assert (done.returncode, "osx-arm64" in done.stderr, "WSL" in done.stderr) == (2, True, True)


INTEL, ARM = (
    bytes.fromhex("cffaedfe 07000001 03000000"),
    bytes.fromhex("cffaedfe 0c000001 00000000"),
)
FIX = "softwareupdate --install-rosetta --agree-to-license"


@pytest.mark.parametrize(
    ("server", "has_rosetta", "is_refused"),
    [(INTEL, False, True), (INTEL, True, False), (ARM, False, False)],
)
def test_a_mac_looks_at_its_programs_before_it_runs_one(
    pretend, monkeypatch, tmp_path, server, has_rosetta, is_refused
):
    pretend("Darwin", "arm64")
    for name in PROGRAMS["embedded"]:
        (tmp_path / name).write_bytes(server if name.startswith("kube-") else ARM)
    (tmp_path / "arch").write_text(f"#!/bin/sh\nexit {int(not has_rosetta)}\n")
    (tmp_path / "arch").chmod(0o755)
    monkeypatch.setenv("SCHEDLAB_BIN", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    installed = CliRunner().invoke(install.app)
    assert (installed.exit_code != 0, FIX in str(installed.exception)) == (is_refused, is_refused)
    assert (FIX in doctor._tools("embedded").fix) == is_refused  # noqa: SLF001
    if is_refused:
        with pytest.raises(SchedlabError, match=f"Intel build of kube-apiserver.*{FIX}"):
            lifecycle.up(Home(tmp_path / "home"))
        assert not Home(tmp_path / "home").run.exists()
