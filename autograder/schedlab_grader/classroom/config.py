"""What a course's nbgrader_config.py calls."""

import sys

from nbgrader.converters import GenerateAssignment
from nbgrader.preprocessors import ClearSolutions
from traitlets.config import Config

from schedlab_grader.classroom.journal import LEFTOVERS
from schedlab_grader.classroom.nbgrader.due_dates import settle_due_dates_from_the_command
from schedlab_grader.classroom.nbgrader.generate import RestoreStarters
from schedlab_grader.classroom.nbgrader.times import replace_time_readers

_OURS = "schedlab_grader.classroom.nbgrader"


def configure(c: Config) -> None:
    """Make nbgrader release, grade and give feedback on labs, and read all times rightly."""
    replace_time_readers(c)
    c.GenerateAssignment.preprocessors = [
        RestoreStarters if step is ClearSolutions else step
        for step in GenerateAssignment.preprocessors.default()
    ]
    c.GenerateAssignment.exporter_class = f"{_OURS}.generate.ReleaseExporter"
    c.Autograde.exporter_class = f"{_OURS}.autograde.MarkingExporter"
    c.GenerateFeedback.exporter_class = f"{_OURS}.feedback.FeedbackExporter"
    c.AssignLatePenalties.setdefault("plugin_class", f"{_OURS}.late_rule.LateRule")
    c.ExchangeFactory.setdefault("collect", f"{_OURS}.collect.Collect")
    c.ExchangeFactory.setdefault("release_assignment", f"{_OURS}.release.ReleaseAssignment")
    c.ExchangeFactory.setdefault("release_feedback", f"{_OURS}.release.ReleaseFeedback")
    settle_due_dates_from_the_command()
    if "jupyter_server.serverapp" in sys.modules:
        from schedlab_grader.classroom.nbgrader.formgrader import show_standings

        show_standings()
    # An instructor who tries a lab in source/ must not hand out their own points or id.
    c.CourseDirectory.ignore.extend([".schedlab-progress.*", ".schedlab-student.*"])
    c.CourseDirectory.ignore.append(LEFTOVERS)
    # Validate uses nbgrader's own executor, where the first cell also starts a cluster.
    c.Execute.timeout = 300
