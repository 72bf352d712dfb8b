"""What a course's nbgrader_config.py calls, and the settings that it may hold."""

from typing import TypeVar

from traitlets import Bool, Enum, Integer, TraitError
from traitlets.config import Config, Configurable

from schedlab.backends.choice import PROGRAMS
from schedlab.errors import InputError
from schedlab.wording import did_you_mean
from schedlab_grader.classroom.nbgrader_times import replace_time_readers
from schedlab_grader.sandbox.settings import Settings

T = TypeVar("T", bound=Configurable)
# nbgrader's own steps, and ours in place of ClearSolutions. Classes are given by name, so that a
# command which only reads the gradebook does not load them.
GENERATE_STEPS = (
    "nbgrader.preprocessors.IncludeHeaderFooter",
    "nbgrader.preprocessors.InstantiateTests",
    "nbgrader.preprocessors.LockCells",
    "schedlab_grader.classroom.generate.RestoreStarters",
    "nbgrader.preprocessors.ClearOutput",
    "nbgrader.preprocessors.CheckCellMetadata",
    "nbgrader.preprocessors.ComputeChecksums",
    "nbgrader.preprocessors.SaveCells",
    "nbgrader.preprocessors.ClearHiddenTests",
    "nbgrader.preprocessors.ClearMarkScheme",
    "nbgrader.preprocessors.ComputeChecksums",
    "nbgrader.preprocessors.CheckCellMetadata",
)


def configure(c: Config) -> None:
    """Make nbgrader release, grade and give feedback on labs, and read all times rightly."""
    replace_time_readers(c)
    c.GenerateAssignment.preprocessors = list(GENERATE_STEPS)
    c.GenerateAssignment.exporter_class = "schedlab_grader.classroom.generate.GuardedExporter"
    c.AssignLatePenalties.setdefault("plugin_class", "schedlab_grader.classroom.late_rule.LateRule")
    c.ExchangeFactory.setdefault(
        "release_feedback", "schedlab_grader.classroom.feedback_release.ReleaseFeedback"
    )
    c.Autograde.exporter_class = "schedlab_grader.classroom.autograde.MarkingExporter"
    c.GenerateFeedback.exporter_class = "schedlab_grader.classroom.feedback.FeedbackExporter"
    # An instructor who tries a lab in source/ must not hand out their own points or id.
    c.CourseDirectory.ignore.extend([".schedlab-progress.*", ".schedlab-student.*"])
    # Validate uses nbgrader's own executor, where the first cell also starts a cluster.
    c.Execute.timeout = 300


class Marking(Configurable):
    """`c.Marking.NAME = VALUE`. Each is a field of `Settings`."""

    backend = Enum(list(PROGRAMS), None, allow_none=True).tag(config=True)
    cell_seconds = Integer(Settings.cell_seconds, min=1).tag(config=True)
    notebook_seconds = Integer(Settings.notebook_seconds, min=1).tag(config=True)
    memory_mib = Integer(Settings.memory_mib, min=512).tag(config=True)
    processes = Integer(Settings.processes, min=64).tag(config=True)
    submission_mib = Integer(Settings.submission_mib, min=1).tag(config=True)
    require_sandbox = Bool(Settings.require_sandbox).tag(config=True)


def section(kind: type[T], config: Config) -> T:
    """The settings of one section, of which none may be misspelt."""
    title, names = kind.__name__, kind.class_trait_names(config=True)
    for name in config[title]:
        if name not in names:
            fix = did_you_mean(name, names) or f" There are: {', '.join(names)}."
            raise InputError(f"nbgrader_config.py sets c.{title}.{name}, which is unknown.{fix}")
    try:
        return kind(config=config)
    except TraitError as error:
        raise InputError(f"Fix nbgrader_config.py: {error}") from error


def settings_in(config: Config) -> Settings:
    marking = section(Marking, config)
    return Settings(**{name: getattr(marking, name) for name in marking.trait_names(config=True)})
