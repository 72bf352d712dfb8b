"""With scripts that stand in for bubblewrap, and say what real ones do."""

import shlex
import subprocess
import sys

import pytest

from schedlab.backends.programs import tools
from schedlab_grader.cli import doctor
from schedlab_grader.sandbox.bubblewrap import chosen_bubblewrap

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")

WORKS = 'exec {real} "$@"'
OLD = "echo 'bwrap: Unknown option --disable-userns' >&2; exit 1"
DENIED = "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    real = shlex.quote(str(chosen_bubblewrap().program))

    def set_up(system, own, restricted="1"):
        programs = {"system": tmp_path / "usr" / "bwrap", "own": tmp_path / "my cache" / "bwrap"}
        for program, script in zip(programs.values(), (system, own), strict=True):
            program.parent.mkdir()
            if script:
                program.write_text(f"#!/bin/sh\n{script.format(real=real)}\n")
                program.chmod(0o755)
        # AppArmor goes by the path that links lead to.
        (tmp_path / "bwrap").symlink_to(programs["system"])
        (tmp_path / "switch").write_text(f"{restricted}\n")
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.delenv("SCHEDLAB_BIN", raising=False)
        monkeypatch.setattr(tools, "program", lambda name: programs["own"])
        monkeypatch.setattr(tools, "damaged", lambda names, *_, **__: [] if own else list(names))
        monkeypatch.setattr(doctor, "APPARMOR_SWITCH", tmp_path / "switch")
        monkeypatch.setattr(doctor, "nono_problem", lambda: "this Linux is too old")
        return programs

    return set_up


@pytest.mark.parametrize(
    ("system", "own", "chosen"),
    [
        (WORKS, WORKS, "system"),
        (WORKS, None, "system"),
        (OLD, WORKS, "own"),
        (DENIED, WORKS, "own"),
        (None, WORKS, "own"),
    ],
)
def test_the_systems_is_preferred_if_it_works(system, own, chosen, machine):
    program = machine(system, own)[chosen]
    assert chosen_bubblewrap() == (program, "")
    assert doctor.sandbox("embedded")[:2] == (f"bubblewrap works: {program}", "")


@pytest.mark.parametrize(("system", "chosen"), [(DENIED, "system"), (OLD, "own"), (None, "own")])
def test_doctor_prints_a_profile_for_the_real_path(system, chosen, machine):
    program = machine(system, DENIED)[chosen]
    _, write, load, *warning = doctor.sandbox("embedded").fix.splitlines()
    printed, path = write.split(" | sudo tee ")
    profile = subprocess.check_output(["/bin/sh", "-c", printed], text=True)
    assert f'"{program}" flags=(unconfined) {{\n  userns,\n}}\n' in profile
    assert load.split() == ["sudo", "apparmor_parser", "-r", path]
    assert bool(warning) == (chosen == "own")


def test_apparmor_is_not_blamed_where_it_restricts_nothing(machine):
    machine(DENIED, DENIED, restricted="0")
    found, fix, _ = doctor.sandbox("embedded")
    assert "Permission denied" in found
    assert "AppArmor" not in fix
