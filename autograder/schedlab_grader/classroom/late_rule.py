"""nbgrader's rule for late work, with a penalty per day beside its all-or-nothing."""

import math

from nbgrader.plugins import LateSubmissionPlugin
from traitlets import Float

_DAY = 24 * 3600


class LateRule(LateSubmissionPlugin):  # type: ignore[misc]
    """It is set as `c.LateSubmissionPlugin.percent_per_day`, beside nbgrader's `penalty_method`."""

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
