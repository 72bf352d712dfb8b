"""Proves an exercise that draws, on several seeds, and tries each seed's solution on another."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from schedlab.errors import InputError
from schedlab_grader.authoring.runner import Run, Runner
from schedlab_grader.authoring.trials import Proof, try_answers
from schedlab_grader.exercises.intent import Key
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.points import score_text
from schedlab_grader.exercises.recording import record_scene, replay_scene
from schedlab_grader.exercises.results import Outcome
from schedlab_grader.notebooks.effort import count_steps
from schedlab_grader.notebooks.source import Answer, LabSource, Variant

SEEDS = 400
# What a drill must reach among that many seeds: in all, and once its names are held still.
DISTINCT, DISTINCT_BUT_FOR_NAMES = 200, 30
# Of the pairs of seeds, the share in which a drill's copied solution may score full.
_COPYING_WORKS = 0.05


def prove_variants(runner: Runner, seeds: range, proof: Proof) -> dict[int, Run]:
    """Prove the exercise on each seed. Return the solution's run for each on which it passed."""
    lab, key = runner.lab, proof.exercise
    counts, proof.problems = variety(lab, key)
    tally = Counter({"seeds": len(seeds)})
    solutions: dict[int, Run] = {}
    seeds_by_faults: dict[int, int] = {}
    for seed in seeds:
        variant, known = lab.variant(key, seed), len(proof.problems)
        runs = try_answers(runner, variant, proof)
        if len(proof.problems) == known:
            solutions[seed] = next(run for answer, run in runs if answer.role == "solution")
            seeds_by_faults.setdefault(len(runs[0][1].result.mistakes), seed)
            # The answers take turns, from the solution on.
            answer, run = runs[(seed + 1) % len(runs)]
            proof.problems += _differences_when_recorded(runner, variant, answer, run)
            _try_copying(runner, variant, tally)
        proof.problems[known:] = [f"Seed {seed}: {text}" for text in proof.problems[known:]]
    if len(seeds_by_faults) > 1:
        faults = ", ".join(f"{count} on seed {seed}" for count, seed in seeds_by_faults.items())
        proof.problems.append(
            f"Its variants are not equally hard. Faults when untouched: {faults}."
        )
    copied, passed = tally["copies"], tally["copies_passed"]
    if lab.exercises[key].level and passed and passed >= _COPYING_WORKS * copied:
        proof.problems.append(f"Another seed's solution scored full on {passed} of {copied} seeds.")
    proof.variants = counts | {"faults": max(seeds_by_faults, default=0), **tally}
    return solutions


def prove_papers(runner: Runner, seeds: Mapping[str, int], proof: Proof) -> None:
    """Check that on each student's scene a blank answer scores 0 and the solution full marks."""
    for student, seed in seeds.items():
        variant = runner.lab.variant(proof.exercise, seed)
        exercise = _recorded(variant)
        for label, code, wanted in (
            ("blank", "", 0),
            ("solution", variant.solution, exercise.points),
        ):
            run = runner.run(exercise, code)
            proof.trials.append((f"{student}, {label}", run.result.score, run.result.text()))
            proof.is_hands_on |= bool(code) and run.is_hands_on
            if run.result.score != wanted or run.result.outcome is Outcome.UNJUDGED:
                proof.problems.append(
                    f"On the paper of {student}, the {label}: {run.result.text()}"
                )


def _recorded(variant: Variant) -> Exercise:
    return replace(variant.exercise, scene=partial(replay_scene, record_scene(variant.exercise)))


def _try_copying(runner: Runner, variant: Variant, tally: Counter[str]) -> None:
    """Try the next seed's solution as it stands, and on even seeds with its names put right."""
    key, seed = variant.exercise.id, variant.seed
    for kind, names_of in [("copies", None), ("renamed", seed)][: 2 - seed % 2]:
        code = runner.lab.variant(key, seed + 1, names_of=names_of).solution
        tally[kind] += 1
        tally[f"{kind}_passed"] += (
            runner.run(variant.exercise, code).result.outcome is Outcome.PASSED
        )


def _differences_when_recorded(
    runner: Runner, variant: Variant, answer: Answer, original: Run
) -> list[str]:
    """Report how the recorded scene, which an exam's students work on, differs from the real."""
    try:
        exercise = _recorded(variant)
    except InputError:  # `teach exam` says so, if it is ever asked to use this exercise.
        return []
    run = runner.run(exercise, answer.code)
    if run.scene.settings != original.scene.settings or _specs(run) != _specs(original):
        return ["Its recorded scene is not the same as the original."]
    if run.result.score != original.result.score:
        scores = score_text(run.result.score), score_text(original.result.score)
        return [
            f"The {answer.role} answer scored {scores[0]} on the recorded scene, and {scores[1]} "
            f"on the original.\n{run.result.text()}"
        ]
    return []


def _specs(run: Run) -> dict[Key, object]:
    return {key: obj.get("spec") for key, obj in run.scene.objects.items()}


def variety(lab: LabSource, key: str) -> tuple[dict[str, int], list[str]]:
    """Count an exercise's variants, and list its problems. Only a drill needs many variants."""
    forms, unnamed_forms = set(), set()
    seeds_by_steps: dict[int, int] = {}
    for seed in range(SEEDS):
        variant, unnamed = lab.variant(key, seed), lab.variant(key, seed, names_of=0)
        solution = variant.solution
        forms.add((variant.task, solution))
        unnamed_forms.add(_commands(unnamed.solution))
        seeds_by_steps.setdefault(count_steps(solution), seed)
        if variant.exercise.level:
            record_scene(variant.exercise)  # Raises if an exam could not use it.
    problems = []
    if len(seeds_by_steps) > 1:
        counts = ", ".join(f"{steps} on seed {seed}" for steps, seed in seeds_by_steps.items())
        problems.append(f"Its variants are not equally hard. The solution's steps: {counts}.")
    if lab.exercises[key].level and len(forms) < DISTINCT:
        problems.append(f"It needs {DISTINCT} distinct variants, and has {len(forms)}.")
    if lab.exercises[key].level and len(unnamed_forms) < DISTINCT_BUT_FOR_NAMES:
        problems.append(
            f"It needs {DISTINCT_BUT_FOR_NAMES} solutions that differ in more than their names, "
            f"and has {len(unnamed_forms)}."
        )
    counts_of = {"distinct": len(forms), "distinct_but_for_names": len(unnamed_forms)}
    return counts_of | {"steps": max(seeds_by_steps)}, problems


def _commands(code: str) -> str:
    return "\n".join(line for line in code.splitlines() if not line.lstrip().startswith("#"))
