"""Marking one submission, with the checks kept out of the student's reach."""

from schedlab_grader.quick_import import import_jsonschema

import_jsonschema()
