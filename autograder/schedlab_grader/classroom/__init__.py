"""Running a class: the course folder, roster, grading, export and report."""
