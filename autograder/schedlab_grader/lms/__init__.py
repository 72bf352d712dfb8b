"""Files that go to and from a learning platform: rosters, work, feedback and marks."""

from schedlab_grader.quick_import import import_nbgrader

import_nbgrader()
