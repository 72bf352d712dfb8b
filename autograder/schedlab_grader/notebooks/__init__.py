"""From a lab's source to the notebooks that people open."""

from schedlab_grader.quick_import import import_jsonschema

import_jsonschema()
