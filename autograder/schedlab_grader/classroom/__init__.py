"""Running a class: the course folder, roster, grading, export and report."""

from schedlab_grader.quick_import import import_nbgrader

import_nbgrader()
