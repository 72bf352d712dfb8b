"""Makes the Formgrader show each student's standing. By itself it knows nothing of penalties."""

from functools import cache
from html import escape
from typing import Any

import nbformat
from nbgrader.apps.api import NbGraderAPI
from nbgrader.server_extensions.formgrader.apihandlers import AssignmentHandler
from nbgrader.server_extensions.formgrader.base import BaseHandler, check_notebook_dir, check_xsrf
from tornado.web import authenticated

from schedlab.errors import SchedlabError
from schedlab_grader.classroom.course import Course, course_of
from schedlab_grader.classroom.feedback.marks import show_marks
from schedlab_grader.classroom.nbgrader.due_dates import move_due_date
from schedlab_grader.classroom.standing.facts import current_scores, standings_of
from schedlab_grader.classroom.standing.standing import Standing
from schedlab_grader.exercises.points import points_text, score_text

TABLE = '<table class="table table-hover">'
NOTEBOOK = '<div id="notebook"'
_RULES = ("LateSubmissionPlugin", "AssignLatePenalties", "Marking")
_WHO = "Manage Assignments says who was late, and who has no score."
_SUMS = (
    "A submission's score is after its late penalty. Its parts, the averages and each student's "
    "overall score are nbgrader's sums: they ignore penalties, and count work that has no score. "
    "The marks that count are those of schedlab teach export."
)


@cache
def show_standings() -> None:
    render, make_api = BaseHandler.render, BaseHandler.api.fget

    def with_todays_rules(handler: Any) -> Any:
        """Reload the rules, since the server only merges settings and would keep a deleted one."""
        api = make_api(handler)
        if course := course_of(api.coursedir):
            api.config.update({section: course.config[section] for section in _RULES})
        return api

    def with_panel(handler: Any, template: str, **values: Any) -> str:
        page: str = render(handler, template, **values)
        if (course := course_of(handler.coursedir)) and template != "manage_assignments.tpl":
            # Manual Grading hides whose work is whose.
            lines = [_WHO] if template.startswith("gradebook_") else _explanations(course, values)
            return page.replace(TABLE, _panel([*lines, _SUMS]) + TABLE, 1)
        return page

    BaseHandler.render, BaseHandler.exporter = with_panel, property(_Exporter)
    BaseHandler.api = property(with_todays_rules)
    _settle_edited_due_dates()
    _patch("get_submissions", lambda name: (name, None))
    _patch("get_submission", lambda name, student: (name, student))
    _patch("get_notebook_submissions", lambda name, notebook: (name, None))
    _patch("get_student_notebook_submissions", lambda student, name: (name, student))


def _settle_edited_due_dates() -> None:
    theirs = AssignmentHandler.put

    def put(handler: Any, assignment_id: str) -> None:
        if course := course_of(handler.coursedir):
            form = handler.get_json_body()
            time, zone = form.get("duedate_notimezone"), form.get("duedate_timezone")
            due = f"{time} {zone}" if time and zone else time
            if report := move_due_date(course, assignment_id.strip(), due):
                handler.log.info(report)
        theirs(handler, assignment_id)

    AssignmentHandler.put = authenticated(check_xsrf(check_notebook_dir(put)))


def _patch(method: str, asked_for: Any) -> None:
    """Correct the scores from an API method. `asked_for` gives a call's assignment and student."""
    theirs = getattr(NbGraderAPI, method)

    def ours(api: Any, *arguments: str, **named: Any) -> Any:
        found = theirs(api, *arguments, **named)
        rows = [row for row in (found if isinstance(found, list) else [found]) if row and row["id"]]
        if rows and not named and (course := course_of(api.coursedir)):
            name, student = asked_for(*arguments)
            standings = standings_of(course, name, student and [student])
            for row in rows:
                _correct(row, standings[row["student"]])
        return found

    setattr(NbGraderAPI, method, ours)


def _correct(row: dict[str, Any], standing: Standing) -> None:
    if "autograded" not in row:  # It is one notebook's.
        row["score"] = max(0, row["score"] - (standing.penalties or {}).get(row["name"], 0))
    elif standing.score is None:
        row |= {"autograded": False, "score": 0}
    else:
        row["score"] = standing.score


def _explanations(course: Course, page: dict[str, Any]) -> list[str]:
    name, student = page.get("assignment_id"), page.get("student_id")
    try:
        found = current_scores(course, name).standings if name or student else {}
    except SchedlabError as error:
        return [str(error)]
    return [
        f"{who}, {assignment}: {line}"
        for assignment, standings in found.items()
        for who, standing in standings.items()
        if student in (None, who) and (line := _explanation(standing))
    ]


def _explanation(standing: Standing) -> str:
    if standing.reason:
        return (
            f"no score. {standing.note}" if standing.has_work or standing.running_extension else ""
        )
    if not standing.penalty:
        return standing.running_extension
    cost = f"{standing.lateness or 'a penalty'}, which costs {points_text(standing.penalty)}"
    return f"{score_text(standing.score or 0)} in all: {cost}."


def _panel(lines: list[str]) -> str:
    items = "".join(f"<div>{escape(line)}</div>" for line in lines if line)
    style = "max-height: 12em; overflow-y: auto"
    return f'<div class="alert alert-info schedlab" style="{style}">{items}</div>' if items else ""


class _Exporter:
    """Stands in for the exporter of the page on which one submission is marked."""

    def __init__(self, handler: Any) -> None:
        self._theirs, self._folders = handler.settings["nbgrader_exporter"], handler.coursedir

    def from_filename(self, filename: str, resources: dict[str, Any]) -> Any:
        if (course := course_of(self._folders)) is None:
            return self._theirs.from_filename(filename, resources=resources)
        notebook, student = nbformat.read(filename, 4), resources["student"]
        standing = standings_of(course, resources["assignment_id"], [student])[student]
        if resources["notebook_id"] == standing.rules.lab:
            show_marks(notebook, standing)
        page, resources = self._theirs.from_notebook_node(notebook, resources=resources)
        return page.replace(NOTEBOOK, _panel([_explanation(standing)]) + NOTEBOOK, 1), resources
