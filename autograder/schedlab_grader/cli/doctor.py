"""The grader's line in `schedlab doctor`."""

import sys

from schedlab.backends import tools
from schedlab.cli.doctor import Diagnosis
from schedlab_grader.sandbox.bubblewrap import sandbox_problem


def sandbox(backend: str) -> Diagnosis:
    if sys.platform == "linux" and tools.damaged(["bwrap"]):
        fix = "Only grading uses it. Run `schedlab install`."
        return Diagnosis("bubblewrap is not installed", fix, is_serious=False)
    if problem := sandbox_problem():
        fix = "Only grading uses it. Grade on a Linux machine that allows user namespaces."
        return Diagnosis(problem, fix, is_serious=False)
    return Diagnosis("bubblewrap works")
