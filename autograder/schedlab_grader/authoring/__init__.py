"""For the author of a lab: its proof, and the mutants that test its checks."""

from schedlab_grader.quick_import import import_jsonschema

import_jsonschema()
