"""Draws, templates and recordings. None of it needs a cluster."""

import hashlib
from collections import Counter
from dataclasses import replace

import pytest
from kubernetes import client

from schedlab import InputError
from schedlab_grader import Dice
from schedlab_grader.authoring.variant_proof import variety
from schedlab_grader.exercises.recording import record_scene, replay_scene
from schedlab_grader.notebooks.build import build_notebook
from schedlab_grader.notebooks.source import find_lab
from tests.commands import write_guides_lab
from tests.marking.notebooks import cell_of

KEY = "reserve-a-node"
NAMES = 96


def guides_lab(folder, *edits):
    write_guides_lab("own-node", folder)
    for name, old, new in edits:
        path = folder / "labs" / "own-node" / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
    return find_lab("own-node", folder)


def test_the_draws_never_change():
    """Every paper of every exam rests on these."""
    dice = Dice("a seed")
    drawn = [dice.between(1, 1000), dice.choice("abcdef"), dice.sample(range(9), 3), dice.name()]
    assert drawn == [25, "d", [7, 5, 2], "juniper"]
    names = " ".join(Dice("all").names(NAMES))
    assert hashlib.sha256(names.encode()).hexdigest()[:12] == "a511a43dcc58"


def test_a_seed_keeps_its_variant(tmp_path):
    assert (
        guides_lab(tmp_path).variant(KEY, 7).solution
        == "%%sh\nkubectl taint nodes node01 team=spruce:NoSchedule"
    )


def test_draws_are_even_and_no_name_hides_in_another():
    counts = Counter(Dice(str(seed)).between(1, 4) for seed in range(4000))
    assert sorted(counts) == [1, 2, 3, 4]
    assert min(counts.values()) > 900
    names = Dice("all").names(NAMES)
    assert [(a, b) for a in names for b in names if a != b and a in b] == []
    assert len(set(names)) == NAMES


def test_as_an_ordinary_lab_it_is_the_variant_of_seed_0(tmp_path):
    lab = guides_lab(tmp_path)
    notebook = build_notebook(lab, solutions=True)
    assert "{{" not in str(notebook)
    assert cell_of(notebook, f"{KEY}-task").source == lab.variant(KEY, 0).task
    assert cell_of(notebook, f"{KEY}-answer").source == lab.variant(KEY, 0).solution


def test_a_fixed_exercise_has_no_templates(tmp_path):
    write_guides_lab("quiet-node", tmp_path)
    exercise = find_lab("quiet-node", tmp_path).exercises["close-a-node"]
    assert exercise.with_seed(3) is exercise
    assert exercise.fill("{{.metadata.name}}") == "{{.metadata.name}}"


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("lab.md", "{{ team }}", "{{ taem }}"), "'taem' is undefined"),
        (("lab.md", "{{ team }}", "{{ team"), "cannot be filled in"),
        (("exercises.py", "choice(lab.workers)", "choice(set(lab.workers))"), "no steady order"),
        (("exercises.py", "choice(lab.workers)", "choice([])"), "nothing to draw from"),
    ],
)
def test_a_slip_is_named(tmp_path, edit, message):
    with pytest.raises(InputError, match=message):
        build_notebook(guides_lab(tmp_path, edit))


def test_the_proof_wants_equal_steps_and_of_a_drill_many_variants(tmp_path):
    counts, problems = variety(guides_lab(tmp_path / "as it is"), KEY)
    assert (counts["distinct_but_for_names"], counts["steps"], problems) == (6, 1, [])
    more = '%%sh\n{% if node == "node01" %}\nkubectl cordon node01\n{% endif %}\n'
    edits = (
        ("answers.md", "%%sh\n", more),
        ("exercises.py", "    hints", "    level = 1\n    hints"),
    )
    unequal, few = variety(guides_lab(tmp_path / "edited", *edits), KEY)[1]
    assert "not equally hard" in unequal
    assert "differ in more than their names, and has 6" in few


def test_a_recording_needs_no_file_and_no_class_of_the_scenes(tmp_path):
    manifest = tmp_path / "pod.yaml"
    manifest.write_text("apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n")

    def scene(cluster):
        labels = {"a": "b"}
        cluster.label(iter(cluster.workers[:2]), labels)
        labels["a"] = "edited later"
        cluster.apply(manifest)
        cluster.run("p", tolerations=[client.V1Toleration(key="k", toleration_seconds=3)])

    steps = record_scene(replace(guides_lab(tmp_path).exercises[KEY], scene=scene))
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}
    assert steps == [
        ("label", [["node01", "node02"], {"a": "b"}], {}),
        ("apply", [[namespace]], {}),
        ("run", ["p"], {"tolerations": [{"key": "k", "tolerationSeconds": 3}]}),
    ]
    with pytest.raises(InputError, match="newer schedlab"):
        replay_scene([("__init__", [], {})], None)
