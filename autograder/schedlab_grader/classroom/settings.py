"""The settings that a course's nbgrader_config.py may hold, beside nbgrader's own."""

from typing import TypeVar

from traitlets import Bool, Enum, Integer, TraitError
from traitlets.config import Config, Configurable

from schedlab.backends.choice import PROGRAMS
from schedlab.errors import InputError
from schedlab.wording import did_you_mean
from schedlab_grader.sandbox.settings import Settings

T = TypeVar("T", bound=Configurable)


class Marking(Configurable):
    """The settings `c.Marking.NAME`. Each is a field of `Settings`."""

    backend = Enum(list(PROGRAMS), None, allow_none=True).tag(config=True)
    cell_seconds = Integer(Settings.cell_seconds, min=1).tag(config=True)
    notebook_seconds = Integer(Settings.notebook_seconds, min=1).tag(config=True)
    memory_mib = Integer(Settings.memory_mib, min=512).tag(config=True)
    processes = Integer(Settings.processes, min=64).tag(config=True)
    submission_mib = Integer(Settings.submission_mib, min=1).tag(config=True)
    cluster_memory_mib = Integer(Settings.cluster_memory_mib, min=1024).tag(config=True)
    cluster_disk_mib = Integer(Settings.cluster_disk_mib, min=256).tag(config=True)
    require_sandbox = Bool(Settings.require_sandbox).tag(config=True)


def section(kind: type[T], config: Config) -> T:
    """Return one section of the settings, and refuse a misspelt name."""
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
