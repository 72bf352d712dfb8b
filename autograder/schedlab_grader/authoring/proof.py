"""Proves a lab: each exercise's answers, its variants, and the mutants of its solution.

Answers run in an IPython shell in this process, so call it in a process of its own.
"""

import random
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from schedlab.backends.home import Home
from schedlab.errors import ClusterError, SchedlabError
from schedlab.kube.cluster import Cluster
from schedlab.ui.notebook import Context, use_context
from schedlab_grader.authoring.mutants.run import MutationRun
from schedlab_grader.authoring.mutants.solutions import Mutant, mutants_of
from schedlab_grader.authoring.runner import Run, Runner
from schedlab_grader.authoring.trials import Proof, omissions, try_answers, try_mutants
from schedlab_grader.authoring.variant_proof import prove_papers, prove_variants
from schedlab_grader.notebooks.source import LabSource


@dataclass(frozen=True)
class Scope:
    """What to try. `sample` counts a lab's mutants, or those of each exercise that draws."""

    only: Collection[str] = ()
    has_mutants: bool = False
    sample: int | None = None
    seed: int = 0
    seeds: int = 1
    # For an exam: each student's seed. Only their papers are tried.
    papers: Mapping[str, int] | None = None


def prove(lab: LabSource, home: Home, scope: Scope) -> list[Proof]:
    use_context(Context(home, is_graded=True))
    runner = Runner(lab, Cluster(home))
    proofs = {key: Proof(lab.name, key) for key in lab.exercises if key in (scope.only or [key])}
    # By exercise and seed.
    solutions: dict[tuple[str, int], Run] = {}
    for key, proof in proofs.items():
        try:
            solutions |= {(key, n): run for n, run in _try(runner, proof, scope).items()}
        except SchedlabError as error:
            proof.problems.append(_stopped(error))
    if not scope.has_mutants:
        return list(proofs.values())
    for (key, seed), mutants in _choose(runner, solutions, scope, proofs).items():
        proof, known = proofs[key], len(proofs[key].problems)
        try:
            run = MutationRun(runner, lab.variant(key, seed), solutions[key, seed])
            try_mutants(run, mutants, proof)
        except SchedlabError as error:
            proof.problems.append(_stopped(error))
        if lab.exercises[key].is_drawn:
            proof.problems[known:] = [f"Seed {seed}: {text}" for text in proof.problems[known:]]
    return list(proofs.values())


def _stopped(error: SchedlabError) -> str:
    # The advice is about a practice cluster, and this one is the proof's own.
    return f"The proof stopped. {error.cause if isinstance(error, ClusterError) else error}"


def _try(runner: Runner, proof: Proof, scope: Scope) -> dict[int, Run]:
    """Try one exercise's answers. Return the solution's run for each seed on which it passed."""
    variant = runner.lab.variant(proof.exercise)
    if scope.papers is not None:
        prove_papers(runner, scope.papers, proof)
        return {}
    if variant.exercise.is_drawn:
        solutions = prove_variants(runner, range(scope.seed, scope.seed + scope.seeds), proof)
    else:
        runs = try_answers(runner, variant, proof)
        passed = [run for answer, run in runs if answer.role == "solution"]
        solutions = {0: passed[0]} if passed else {}
    proof.problems += omissions(variant, proof.is_hands_on)
    return solutions


def _choose(
    runner: Runner, solutions: dict[tuple[str, int], Run], scope: Scope, proofs: dict[str, Proof]
) -> dict[tuple[str, int], list[Mutant]]:
    """Choose the mutants to try, and report each name in answers.md that fits no mutant."""
    lab = runner.lab
    pools: dict[str, list[tuple[tuple[str, int], Mutant]]] = {}
    for (key, seed), run in solutions.items():
        mutants = mutants_of(run.scene, run.outcome, lab.declared.workers)
        is_drawn = lab.exercises[key].is_drawn
        pool = pools.setdefault(key if is_drawn else lab.name, [])
        pool += [((key, seed), mutant) for mutant in mutants]
        for pattern in [] if is_drawn else lab.right_mutants.get(key, []):
            if not any(fnmatchcase(mutant.name, pattern) for mutant in mutants):
                proofs[key].problems.append(f"answers.md lists `{pattern}`, which is no mutant.")
    chosen: dict[tuple[str, int], list[Mutant]] = {}
    for name, pool in pools.items():
        places = range(len(pool))
        size = min(scope.sample or len(places), len(places))
        for place in sorted(random.Random(f"{name} {scope.seed}").sample(places, size)):
            chosen.setdefault(pool[place][0], []).append(pool[place][1])
    return chosen
