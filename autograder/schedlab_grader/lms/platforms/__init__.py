"""The table of learning platforms. A new one is a file in this folder, and a row here."""

from collections.abc import Mapping

from schedlab.errors import InputError
from schedlab_grader.lms.platforms.base import Platform
from schedlab_grader.lms.platforms.canvas import Canvas
from schedlab_grader.lms.platforms.moodle import Moodle
from schedlab_grader.lms.platforms.plain import Plain

PLAIN = Plain()
# The first that knows a file's name takes it, so Canvas, whose names are the loosest, is last.
PLATFORMS: dict[str, Platform] = {one.name: one for one in (PLAIN, Moodle(), Canvas())}
TAKING_FEEDBACK = {name: one for name, one in PLATFORMS.items() if one.upload_advice}


def find_platform(layout: str, among: Mapping[str, Platform] = PLATFORMS) -> Platform:
    if layout not in among:
        raise InputError(f'There is no layout "{layout}". Choose from: {", ".join(sorted(among))}.')
    return among[layout]
