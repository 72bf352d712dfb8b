"""Our modules, and what importing them does to a user's process."""

import subprocess
import sys
from graphlib import TopologicalSorter

import grimp
import pytest


def run(script):
    subprocess.run([sys.executable, "-c", f"import sys\n{script}"], check=True)


def test_there_is_no_circle():
    """Imports inside functions count too."""
    graph = grimp.build_graph("schedlab", "schedlab_grader", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 200


def test_the_grader_leaves_other_modules_working():
    run(
        "from schedlab_grader import open_lab\n"
        "import schedlab_grader.practice.lab, schedlab_grader.classroom.config\n"
        "from jsonschema import FormatChecker\n"
        "assert FormatChecker().conforms('https://example.com/é', 'iri')\n"
        "assert not FormatChecker().conforms('not an address', 'iri')\n"
        "from rfc3987_syntax import is_valid_syntax_iri\n"
    )


@pytest.mark.parametrize("module", ["practice.lab", "classroom.grading.workers", "authoring.proof"])
def test_reading_notebooks_does_not_load_the_slow_parsers(module):
    run(
        f"import schedlab_grader.{module}, nbformat\n"
        "assert 'rfc3987_syntax' not in sys.modules and 'lark' not in sys.modules\n"
    )
