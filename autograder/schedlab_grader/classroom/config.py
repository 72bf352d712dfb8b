"""What a course's nbgrader_config.py calls, and the settings that it may hold."""

from typing import Any

from nbformat import NotebookNode
from nbgrader.converters import GenerateAssignment
from nbgrader.preprocessors import ClearSolutions
from traitlets import Bool, Enum, Integer, TraitError
from traitlets.config import Config, Configurable

from schedlab.backends.choice import PROGRAMS
from schedlab.errors import InputError
from schedlab.wording import did_you_mean
from schedlab_grader.classroom.nbgrader_times import replace_time_readers
from schedlab_grader.sandbox.settings import Settings


def configure(c: Config) -> None:
    """Make nbgrader release, grade and give feedback on labs, and read all times rightly."""
    replace_time_readers(c)
    c.GenerateAssignment.preprocessors = [
        _RestoreStarters if step is ClearSolutions else step
        for step in GenerateAssignment.preprocessors.default()
    ]
    c.Autograde.exporter_class = "schedlab_grader.classroom.autograde.MarkingExporter"
    c.GenerateFeedback.exporter_class = "schedlab_grader.classroom.feedback.FeedbackExporter"
    # An instructor who tries a lab in source/ must not hand out their own points or id.
    c.CourseDirectory.ignore.extend([".schedlab-progress.*", ".schedlab-student.*"])
    # Validate uses nbgrader's own executor, where the first cell also starts a cluster.
    c.Execute.timeout = 300


class _RestoreStarters(ClearSolutions):  # type: ignore[misc]
    def preprocess_cell(
        self, cell: NotebookNode, resources: Any, cell_index: int
    ) -> tuple[NotebookNode, Any]:
        cell, resources = super().preprocess_cell(cell, resources, cell_index)
        cell.source = cell.metadata.get("schedlab", {}).pop("starter", cell.source)
        return cell, resources


class Marking(Configurable):
    """`c.Marking.NAME = VALUE`. Each is a field of `Settings`."""

    backend = Enum(list(PROGRAMS), None, allow_none=True).tag(config=True)
    cell_seconds = Integer(Settings.cell_seconds, min=1).tag(config=True)
    notebook_seconds = Integer(Settings.notebook_seconds, min=1).tag(config=True)
    memory_mib = Integer(Settings.memory_mib, min=512).tag(config=True)
    processes = Integer(Settings.processes, min=64).tag(config=True)
    submission_mib = Integer(Settings.submission_mib, min=1).tag(config=True)
    require_sandbox = Bool(Settings.require_sandbox).tag(config=True)


def settings_in(config: Config) -> Settings:
    names = Marking.class_trait_names(config=True)
    for name in config.Marking:
        if name not in names:
            fix = did_you_mean(name, names) or f" There are: {', '.join(names)}."
            raise InputError(f"nbgrader_config.py sets c.Marking.{name}, which is unknown.{fix}")
    try:
        marking = Marking(config=config)
    except TraitError as error:
        raise InputError(f"Fix nbgrader_config.py: {error}") from error
    return Settings(**{name: getattr(marking, name) for name in names})
