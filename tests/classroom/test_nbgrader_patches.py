"""What classroom/nbgrader/ counts on. Each test fails if nbgrader changes under a patch."""

import inspect
from pathlib import Path

import pytest
from nbgrader import preprocessors, utils
from nbgrader.apps import dbapp, zipcollectapp
from nbgrader.apps.api import NbGraderAPI
from nbgrader.converters import Autograde, GenerateAssignment, GenerateFeedback
from nbgrader.coursedir import CourseDirectory
from nbgrader.exchange.default import ExchangeCollect, ExchangeReleaseFeedback
from nbgrader.plugins import LateSubmissionPlugin
from nbgrader.server_extensions.formgrader import apihandlers, base, handlers

from schedlab_grader.classroom.nbgrader import formgrader


def source(owner, name=None):
    """From nbgrader's file, whatever has been patched in this process."""
    text = inspect.getsource(owner)
    return text[text.index(f"def {name}(") :].split("\n    def ")[0] if name else text


@pytest.mark.parametrize("converter", [Autograde, GenerateAssignment, GenerateFeedback])
def test_converters_make_their_exporter_first_and_write_where_they_are_told(converter):
    parent = converter.__mro__[1]
    start = source(parent, "start")
    assert start.index("exporter_class(parent=self") < start.index("self.convert_notebooks()")
    assert not {"convert_notebooks", "_format_dest"} & vars(converter).keys()
    for method in ("write_single_notebook", "init_destination", "init_assignment"):
        assert "self._format_dest(" in source(parent, method)
    assert "sorted(self.assignments.keys())" in source(parent, "convert_notebooks")


def test_generate_clears_solutions_and_finds_the_gradebook_by_its_address():
    assert preprocessors.ClearSolutions in GenerateAssignment.preprocessors.default()
    assert "resources['nbgrader']['db_url']" in source(preprocessors.SaveCells)


def test_autograde_stores_nothing_that_we_do_not():
    storing = [s for s in Autograde.autograde_preprocessors.default() if "gradebook" in source(s)]
    assert storing == [preprocessors.SaveAutoGrades, preprocessors.AssignLatePenalties]
    for words in ("utils.determine_grade(", "utils.compute_checksum(", '"No response."'):
        assert words in source(preprocessors.SaveAutoGrades)


def test_the_late_rule_is_asked_as_nbgrader_asks_it():
    asked = inspect.signature(LateSubmissionPlugin.late_submission_penalty).parameters
    assert list(asked) == ["self", "student_id", "score", "total_seconds_late"]
    assert "self.plugin_class(parent=self)" in source(preprocessors.AssignLatePenalties)


def test_collect_and_release_have_the_steps_and_settings_that_we_use():
    steps = source(ExchangeCollect.start)
    assert "super(Exchange, self).start()" in steps
    assert {"init_src", "copy_files"} <= vars(ExchangeCollect).keys()
    settings = set(ExchangeCollect.class_trait_names(config=True))
    assert settings - set(ExchangeReleaseFeedback.class_trait_names()) == {
        "before_duedate",
        "check_owner",
        "update",
    }
    assert "'{}+{}+*'" in source(ExchangeCollect, "init_src")
    released = source(ExchangeReleaseFeedback, "copy_files")
    assert "notebook_hash(secret=submission_secret, notebook_id=notebook_id)" in released


def test_times_are_read_where_we_replace_their_readers():
    assert "def parse_utc(" in source(utils)
    assert "parse_utc(" in source(zipcollectapp)
    assert "def get_existing_timestamp(self, dest_path" in source(CourseDirectory)
    assert "def get_submitted_timestamp(self, assignment_id, student_id)" in source(NbGraderAPI)


def test_due_dates_are_set_where_we_settle_them():
    command, form = source(dbapp.DbAssignmentAddApp), source(apihandlers.AssignmentHandler)
    assert "self.extra_args[0]" in command
    assert '"duedate": self.duedate' in command
    guards = "@web.authenticated @check_xsrf @check_notebook_dir"
    assert f"{guards} def put(self, assignment_id)" in " ".join(form.split())
    assert all(f'data.get("duedate_{part}"' in form for part in ("notimezone", "timezone"))


def test_feedback_rounds_only_scores():
    template = Path(handlers.template_path, "feedback/index.html.j2").read_text()
    rounded = [line for line in template.splitlines() if "| round(" in line]
    assert rounded
    assert all("Score:" in line for line in rounded)
    assert ">Test cell</a>" in template


def test_the_formgrader_has_the_places_that_we_fill():
    templates = Path(handlers.template_path)
    assert formgrader.TABLE in (templates / "base.tpl").read_text()
    assert formgrader.NOTEBOOK in (templates / "formgrade/index.html.j2").read_text()
    assert "parent=self.coursedir.parent" in source(base.BaseHandler, "api")
    assert "def render(self, name, **ns)" in source(base.BaseHandler)
    assert "self.settings['nbgrader_exporter']" in source(base.BaseHandler, "exporter")
    assert "self.exporter.from_filename(filename, resources=resources)" in source(handlers)
