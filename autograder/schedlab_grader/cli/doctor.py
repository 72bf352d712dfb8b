"""The grader's line in `schedlab doctor`."""

import re
import shlex
import sys
from pathlib import Path

from schedlab.backends.programs import tools
from schedlab.cli.doctor import Diagnosis
from schedlab_grader.sandbox.bubblewrap import chosen_bubblewrap, system_bubblewrap
from schedlab_grader.sandbox.choice import REMEDY
from schedlab_grader.sandbox.nono.command import Nono, nono_problem

APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_PROFILE = "/etc/apparmor.d/schedlab-bwrap"


def sandbox(backend: str) -> Diagnosis:
    first = _bubblewrap() if sys.platform == "linux" else None
    if first and not first.fix:
        return first
    before = f"{first.found}; " if first else ""
    if problem := nono_problem():
        found = f"none holds: {before}{Nono.name} does not work here ({problem})"
        fix = f"Only grading needs one. {first.fix if first else REMEDY}"
        return Diagnosis(found, fix, is_serious=False)
    return Diagnosis(f"{before}{Nono.name} works, and is used")


def _bubblewrap() -> Diagnosis:
    system = system_bubblewrap()
    # Choosing may download our own, and `doctor` changes nothing.
    trial = system if tools.damaged(["bwrap"]) else chosen_bubblewrap()
    if trial is None:
        return Diagnosis("bubblewrap is not installed", "Run `schedlab install`.")
    if not trial.complaint:
        return Diagnosis(f"bubblewrap works: {trial.program}")
    found = f"bubblewrap does not work here ({trial.complaint})"
    if trial.is_too_old:
        return Diagnosis(found, f"Replace {trial.program} with 0.8.0 or later.")
    if not (APPARMOR_SWITCH.exists() and APPARMOR_SWITCH.read_text().strip() == "1"):
        return Diagnosis(found, REMEDY)
    fix = _apparmor_remedy(trial.program)
    if not system:
        fix += (
            "\nWhoever can replace that file gets them too. On a shared machine, run "
            "`sudo apt install bubblewrap` instead, and then `schedlab doctor` again."
        )
    return Diagnosis(found, fix)


def _apparmor_remedy(program: Path) -> str:
    """Word the fix for AppArmor, with each command on one line so that it can be pasted."""
    pattern = re.sub(r'[][*?{}^"\\]', r"\\\g<0>", str(program))
    profile = f'profile schedlab-bwrap "{pattern}" flags=(unconfined) {{'
    lines = shlex.join(["abi <abi/4.0>,", profile, "  userns,", "}"])
    return (
        "AppArmor restricts user namespaces. Allow them for this program:\n"
        f"  printf '%s\\n' {lines} | sudo tee {_PROFILE}\n"
        f"  sudo apparmor_parser -r {_PROFILE}"
    )
