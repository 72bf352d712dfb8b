"""How far an exercise's variants differ, and whether they ask as much. This needs no cluster."""

from schedlab_grader.exercises.recording import record_scene
from schedlab_grader.notebooks.effort import count_steps
from schedlab_grader.notebooks.source import LabSource

SEEDS = 400
# What a drill must reach among that many seeds: in all, and once its names are held still.
DISTINCT, DISTINCT_BUT_FOR_NAMES = 200, 30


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
