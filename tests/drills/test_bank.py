"""The shipped drills: their form, a seeded sample of their proof, and their solutions on kind."""

import json
import re
import shlex
from pathlib import Path

import pytest

from schedlab.backends import lifecycle
from schedlab.backends.spec import ClusterSpec
from schedlab.wording import with_article
from schedlab_grader.drills.bank import drills, runnable
from schedlab_grader.exercises.recording import record_scene
from schedlab_grader.notebooks.source import all_labs, all_topics
from tests.commands import schedlab
from tests.drills.shell import drill, in_the_shell

BANK = {one.exercise.id: one for one in drills(Path("/nowhere"))}
RELEASED = Path(__file__).with_name("released-drills.txt")
# One drill of each topic, and the levels in turn. `make test-long` proves them all.
SAMPLE = {
    name: list(topic.declared.exercises)[number % len(topic.declared.exercises)]
    for number, (name, topic) in enumerate(all_topics().items())
}
MOST_WORDS = 150
NAMESPACED = re.compile(
    r"kubectl (run|rollout|scale|(get|describe) (pods?|deployments?|replicasets?|pdb|pvc)\b)"
)


def test_the_list_covers_the_curriculum():
    listed = json.loads(schedlab("drill", "list", "--json").stdout)
    assert len(listed) == len({row["id"] for row in listed}) >= 30
    assert {row["level"] for row in listed} == {1, 2, 3}
    topics = {row["topic"] for row in listed}
    assert not topics & set(BANK)
    topics_with_a_lab = set()
    for lab in all_labs().values():
        (topic,) = re.findall(r"schedlab drill start ([a-z-]+)", lab.cells[-1].source)
        assert topic in topics
        topics_with_a_lab.add(topic)
    assert topics_with_a_lab == topics


def test_ids_and_points_stay():
    """Records and gradebooks keep them. Add a line for a new drill, and change none."""
    now = [f"{one.topic.name} {key} {one.exercise.points}" for key, one in BANK.items()]
    assert sorted(now) == sorted(RELEASED.read_text().splitlines())


def commands(script):
    """The first word of each command, outside quotes, comments and here-documents."""
    script = re.sub(r"(?ms)<<-?'?(\w+)'?(.*?)^\1$", "", script).replace("\\\n", " ")
    words = shlex.shlex(re.sub(r"(?m)^\s*#.*", "", script), True, punctuation_chars="|;&\n")
    words.whitespace, words.whitespace_split, words.commenters = " \t", True, ""
    tokens = ["\n", *words]
    ends = [not token.strip("|;&\n") for token in tokens]
    return {token for n, token in enumerate(tokens[1:]) if ends[n] and not ends[n + 1]}


@pytest.mark.parametrize("key", BANK)
def test_a_drill_has_its_lesson_and_a_kubectl_solution(key):
    topic, exercise = BANK[key].topic, BANK[key].exercise
    lab, section = exercise.lesson.split("#")
    assert f"\n## {section}\n" in (all_labs()[lab].folder / "lab.md").read_text()
    assert len(exercise.hints) == 2
    for seed in range(20):
        magic, script = topic.variant(key, seed).solution.split("\n", 1)
        assert (magic, commands(script)) == ("%%sh", {"kubectl"})
        assert re.search(r"(?m)^# \w", script)
        assert "$(" not in script


@pytest.mark.parametrize("key", BANK)
def test_a_drills_words_are_short_and_right(key):
    for seed in range(40):
        variant = BANK[key].topic.variant(key, seed)
        text = "\n".join([variant.task, *variant.exercise.hints, variant.exercise.explanation])
        assert len(variant.task.split()) <= MOST_WORDS
        for words in re.findall(r"(?<![`\w-])an? `?[a-z][\w-]+", " ".join(text.split())):
            assert with_article(words.partition(" ")[2]) == words
        for command in re.findall(r"`(kubectl [^`]+)`", text):
            if NAMESPACED.match(command):
                assert f" -n {variant.exercise.namespace}" in command


def test_only_the_product_says_to_start_over():
    """It knows the command, and leaves the advice out of an exam's feedback."""
    for topic in all_topics().values():
        for path in (*topic.folder.glob("*.py"), topic.folder / "lab.md"):
            assert "start over" not in path.read_text().lower()


@pytest.mark.parametrize("key", sorted(BANK.keys() - {"tidy-the-taints"}))  # That has only nodes.
def test_a_drill_has_a_namespace_of_its_own(key):
    variants = [BANK[key].topic.variant(key, seed) for seed in range(5)]
    assert len({one.exercise.namespace for one in variants}) > 1
    for variant in variants:
        assert variant.task.startswith(f"Work in the namespace `{variant.exercise.namespace}`.")
        steps = record_scene(variant.exercise)[1:]
        places = {
            options.get("namespace") for verb, _, options in steps if verb in ("run", "apply")
        }
        assert not places & {None, "default"}


@pytest.mark.cluster
def test_a_sample_is_proven():
    chosen = [word for key in SAMPLE.values() for word in ("--exercise", key)]
    options = "--seed", 20, "--seeds", 1, "--sample", 1, "--jobs", 1, "--json"
    done = schedlab("teach", "verify", "drills", *chosen, *options, check=False)
    assert done.stdout, done.stderr
    proofs = json.loads(done.stdout)
    assert {one["exercise"]: one["problems"] for one in proofs} == {
        key: [] for key in SAMPLE.values()
    }
    assert all(one["is_hands_on"] and one["mutants"] for one in proofs)


def solve_each(home, keys):
    unsolved = {}
    for key in keys:
        drill(home, "start", key, "--seed", 1)
        untouched = drill(home, "check", check=False)
        script = in_the_shell(home, drill(home, "solution").stdout, check=False)
        solved = drill(home, "check", check=False)
        if ": 0 of" not in untouched.stdout or script.returncode or solved.returncode:
            unsolved[key] = [untouched.stdout, script.stderr, solved.stdout, solved.stderr]
    return unsolved


@pytest.mark.kind
@pytest.mark.long
def test_every_drill_on_kind(own_home):
    lifecycle.up(own_home, ClusterSpec("kind", 6))
    keys = [one.exercise.id for one in runnable(list(BANK.values()), "kind")]
    assert solve_each(own_home, keys) == {}
