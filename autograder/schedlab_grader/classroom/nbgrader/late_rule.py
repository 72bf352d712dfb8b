"""nbgrader's rule for late work, with a penalty per day beside its all-or-nothing."""

import logging
import math
from functools import cached_property
from typing import Any

from nbgrader.plugins import LateSubmissionPlugin
from nbgrader.preprocessors import AssignLatePenalties
from traitlets import Float
from traitlets.config import Config

from schedlab.errors import InputError

_DAY = 24 * 3600


class LateRule(LateSubmissionPlugin):  # type: ignore[misc]
    """Adds `c.LateSubmissionPlugin.percent_per_day` to nbgrader's `penalty_method`."""

    percent_per_day = Float(0, min=0, max=100).tag(config=True)

    def late_submission_penalty(
        self, student_id: str, score: float, total_seconds_late: float
    ) -> float | None:
        if not self.percent_per_day:
            penalty: float | None = super().late_submission_penalty(
                student_id, score, total_seconds_late
            )
            return penalty
        if self.penalty_method != "none":
            raise ValueError("set either percent_per_day or penalty_method, and not both")
        days = math.ceil(total_seconds_late / _DAY)
        return round(score * min(1, days * self.percent_per_day / 100), 6)


class PenaltyRule:
    """The course's late-submission plugin, applied as nbgrader applies it."""

    def __init__(self, config: Config) -> None:
        self._config = config

    @cached_property
    def _plugin(self) -> Any:
        step = AssignLatePenalties(config=self._config, log=logging.Logger("late", logging.ERROR))
        return step.plugin_class(parent=step)

    def __call__(self, student: str, score: float, seconds_late: float) -> float:
        try:
            asked = seconds_late and self._plugin.late_submission_penalty(
                student, score, seconds_late
            )
            return max(0, min(score, float(asked or 0)))
        except Exception as error:
            raise InputError(
                f"The late-penalty rule failed: {error!r}. Fix it in nbgrader_config.py."
            ) from error
