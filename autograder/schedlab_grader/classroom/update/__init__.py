"""Carries a changed lab into an assignment that has been released, and perhaps graded."""
