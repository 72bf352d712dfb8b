"""Makes nbgrader read times with our parser. Its own takes "+0530" for 530 seconds.

nbgrader has no setting for this, so its few readers are replaced, in any process that loads a
course's configuration. That reaches due dates, `autograde` and the Formgrader alike.
"""

from datetime import datetime
from pathlib import Path
from typing import Any

from nbgrader import utils
from nbgrader.apps import zipcollectapp
from nbgrader.apps.api import NbGraderAPI
from nbgrader.apps.dbapp import DbBaseApp
from nbgrader.coursedir import CourseDirectory
from nbgrader.utils import parse_utc as nbgraders_parser
from traitlets.config import Config

from schedlab_grader.classroom.times import UnreadableTime, parse_time, read_timestamp


def home_zone(config: Config) -> str:
    return str(config.Exchange.get("timezone", "UTC"))


def replace_time_readers(config: Config) -> None:
    def parse(time: str | datetime | None) -> Any:
        if not isinstance(time, str):
            return nbgraders_parser(time)
        try:
            return parse_time(time, home_zone(config))
        except UnreadableTime as error:
            if DbBaseApp.initialized():  # `nbgrader db` would print a traceback.
                raise SystemExit(f"Error: {error}") from None
            raise

    def existing_timestamp(folders: CourseDirectory, folder: str) -> datetime | None:
        return read_timestamp(Path(folder), Path(folders.root), home_zone(config))

    def submitted_timestamp(api: Any, assignment: str, student: str) -> datetime | None:
        """Return None for an unreadable time, so that the Formgrader lists it as not graded."""
        folders = api.coursedir
        try:
            folder = folders.format_path(folders.submitted_directory, student, assignment)
            return existing_timestamp(folders, folder)
        except UnreadableTime:
            return None

    utils.parse_utc = zipcollectapp.parse_utc = parse
    CourseDirectory.get_existing_timestamp = existing_timestamp
    NbGraderAPI.get_submitted_timestamp = submitted_timestamp
