"""The grader's line in `schedlab doctor`."""

import re
import shlex
import sys
from pathlib import Path

from schedlab.backends import tools
from schedlab.cli.doctor import Diagnosis
from schedlab_grader.sandbox.bubblewrap import chosen_bubblewrap, system_bubblewrap

APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_PROFILE = "/etc/apparmor.d/schedlab-bwrap"
_ELSEWHERE = "Only grading uses it. Grade on a Linux machine that allows user namespaces."


def sandbox(backend: str) -> Diagnosis:
    if sys.platform != "linux":
        return Diagnosis("the sandbox needs Linux", _ELSEWHERE, is_serious=False)
    system = system_bubblewrap()
    # Choosing may download our own, and `doctor` changes nothing.
    trial = system if tools.damaged(["bwrap"]) else chosen_bubblewrap()
    if trial is None:
        fix = "Only grading uses it. Run `schedlab install`."
        return Diagnosis("bubblewrap is not installed", fix, is_serious=False)
    if not trial.complaint:
        return Diagnosis(f"bubblewrap works: {trial.program}")
    found = f"bubblewrap does not work here ({trial.complaint})"
    if trial.is_too_old:
        return Diagnosis(found, f"Replace {trial.program} with 0.8.0 or later.", is_serious=False)
    if not (APPARMOR_SWITCH.exists() and APPARMOR_SWITCH.read_text().strip() == "1"):
        return Diagnosis(found, _ELSEWHERE, is_serious=False)
    fix = _apparmor_remedy(trial.program)
    if not system:
        fix += (
            "\nWhoever can replace that file gets them too. On a shared machine, run "
            "`sudo apt install bubblewrap` instead, and then `schedlab doctor` again."
        )
    return Diagnosis(found, fix, is_serious=False)


def _apparmor_remedy(program: Path) -> str:
    """Each command is one line, so that it can be pasted with its indent."""
    pattern = re.sub(r'[][*?{}^"\\]', r"\\\g<0>", str(program))
    profile = f'profile schedlab-bwrap "{pattern}" flags=(unconfined) {{'
    lines = shlex.join(["abi <abi/4.0>,", profile, "  userns,", "}"])
    return (
        "Only grading uses it. AppArmor restricts user namespaces. Allow them for this program:\n"
        f"  printf '%s\\n' {lines} | sudo tee {_PROFILE}\n"
        f"  sudo apparmor_parser -r {_PROFILE}"
    )
