"""Chooses a sandbox that has proved itself here, and refuses to grade where that is unsafe."""

import sys
from functools import cache
from typing import NamedTuple

from schedlab.backends.choice import choose_backend
from schedlab.backends.spec import ClusterSpec
from schedlab.errors import InputError, SchedlabError
from schedlab_grader.sandbox.access import Sandbox
from schedlab_grader.sandbox.bubblewrap import Bubblewrap, chosen_bubblewrap
from schedlab_grader.sandbox.nono.command import Nono, nono_problem
from schedlab_grader.sandbox.settings import Settings

REMEDY = "Grade on Linux 6.2 or later with Landlock on, or on one that allows user namespaces."
_AT_YOUR_OWN_RISK = (
    "To run students' code even so, with the power to read and change all that you can, pass "
    "--no-sandbox or set `c.Marking.require_sandbox = False`."
)


class Choice(NamedTuple):
    sandbox: Sandbox | None
    # Why there is none.
    problem: str = ""


@cache
def choose_sandbox() -> Choice:
    problems = []
    if sys.platform == "linux":
        try:
            program, complaint = chosen_bubblewrap()
        except (SchedlabError, OSError) as error:
            problems.append(f"bubblewrap is not installed ({str(error).splitlines()[0]})")
        else:
            if not complaint:
                return Choice(Bubblewrap(program))
            problems.append(f"bubblewrap does not work here ({complaint})")
    if complaint := nono_problem():
        problems.append(f"{Nono.name} does not work here ({complaint})")
        return Choice(None, ", and ".join(problems))
    return Choice(Nono())


def sandbox_problem() -> str:
    """Return why no sandbox holds on this machine, or nothing if one does."""
    return choose_sandbox().problem


def require_safety(settings: Settings) -> None:
    """Raise InputError if a submission could reach the machine, unless the settings allow it."""
    if not settings.require_sandbox:
        return
    if ClusterSpec(choose_backend(settings.backend)).runs_containers:
        raise InputError(
            "Nothing was run: on the kind backend no sandbox holds a student's pods, and a pod can "
            f"take over this machine. Grade on the embedded backend. {_AT_YOUR_OWN_RISK}"
        )
    if problem := sandbox_problem():
        raise InputError(
            f"Nothing was run: grading requires a sandbox, but {problem}. {REMEDY} "
            f"`schedlab doctor` says what this machine needs. {_AT_YOUR_OWN_RISK}"
        )
