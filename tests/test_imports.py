"""Our modules, and what importing them does to a user's process."""

import re
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from pathlib import Path

import grimp
import pytest


def run(script):
    subprocess.run([sys.executable, "-c", f"import sys\n{script}"], check=True)


def test_there_is_no_circle():
    """Imports inside functions count too."""
    graph = grimp.build_graph("schedlab", "schedlab_grader", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 200


def normal(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def test_pyproject_declares_what_the_source_imports_and_no_more():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    lines = project["dependencies"] + project["optional-dependencies"]["dask"]
    declared = {normal(re.match(r"[\w.-]+", line)[0]) for line in lines}
    ours = {"schedlab", "schedlab_grader"}
    graph = grimp.build_graph(*ours, include_external_packages=True, cache_dir=None)
    modules = {name.partition(".")[0] for name in graph.modules} - ours - sys.stdlib_module_names
    owners = packages_distributions()
    imported = {normal(owners.get(module, [module])[0]) for module in modules}
    run_or_loaded = {"jupyterlab", "sidecar", "tzdata"}
    only_bounded = {"argon2-cffi-bindings", "jsonschema"}
    assert declared == imported | run_or_loaded | only_bounded


@pytest.mark.parametrize(
    "module", ["cli.teach.app", "cli.drill", "drills.bank", "practice.progress.overview"]
)
def test_what_writes_no_notebook_loads_neither_nbgrader_nor_nbformat(module):
    run(
        f"import schedlab_grader.{module}\n"
        "assert 'nbgrader' not in sys.modules and 'nbformat' not in sys.modules\n"
    )


@pytest.mark.parametrize("module", ["practice.lab", "classroom.grading.workers", "authoring.proof"])
def test_reading_notebooks_does_not_load_the_slow_parsers(module):
    run(
        f"import schedlab_grader.{module}, nbformat\n"
        "assert 'rfc3987_syntax' not in sys.modules and 'lark' not in sys.modules\n"
    )
