"""Proves a lab: blank scores 0, right answers score full, and wrong ones fail for their reason.

Answers run in an IPython shell in this process, so call it in a process of its own.
"""

import random
from collections.abc import Collection
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from schedlab.backends.home import Home
from schedlab.backends.spec import ClusterSpec
from schedlab.errors import ClusterError, SchedlabError
from schedlab.kube.cluster import Cluster
from schedlab.ui.notebook import Context, use_context
from schedlab_grader.authoring.mutants import Mutant, mutants_of
from schedlab_grader.authoring.mutation_run import MutantResult, MutationRun
from schedlab_grader.authoring.runner import Run, Runner
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.points import score_text
from schedlab_grader.exercises.results import Outcome
from schedlab_grader.notebooks.source import Answer, LabSource


@dataclass
class Proof:
    """What became of one exercise. It is proven if there are no problems."""

    lab: str
    exercise: str
    is_hands_on: bool = False
    # One for each answer tried, the blank one first: its label, score and feedback.
    trials: list[tuple[str, float, str]] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    mutants: list[MutantResult] = field(default_factory=list)


@dataclass(frozen=True)
class Mutation:
    """Which of a lab's mutants to try: all of them, or a seeded sample."""

    sample: int | None = None
    seed: int = 0


def prove(
    lab: LabSource, home: Home, only: Collection[str], mutation: Mutation | None
) -> list[Proof]:
    exercises = [found for key, found in lab.exercises.items() if not only or key in only]
    use_context(Context(home, is_graded=True))
    runner = Runner(lab, Cluster(home))
    proofs, solutions = {}, {}
    for exercise in exercises:
        try:
            proofs[exercise.id], solution = _try_answers(runner, exercise)
        except SchedlabError as error:
            proofs[exercise.id] = Proof(lab.name, exercise.id, problems=[_stopped(error)])
            continue
        if solution:
            solutions[exercise.id] = solution
    if mutation:
        for key, mutants in _choose(lab, solutions, mutation, proofs).items():
            run = MutationRun(runner, lab.exercises[key], solutions[key])
            try:
                _try_mutants(run, mutants, proofs[key])
            except SchedlabError as error:
                proofs[key].problems.append(_stopped(error))
    return list(proofs.values())


def _stopped(error: SchedlabError) -> str:
    # The advice is about a practice cluster, and this one is the proof's own.
    return f"The proof stopped. {error.cause if isinstance(error, ClusterError) else error}"


def _try_answers(runner: Runner, exercise: Exercise) -> tuple[Proof, Run | None]:
    """The proof, and the solution's run if it passed."""
    proof, solution = Proof(runner.lab.name, exercise.id), None
    answers = [answer for answer in runner.lab.answers if answer.exercise == exercise.id]
    blank = Answer(exercise.id, "wrong", "")
    for number, answer in enumerate([blank, *answers]):
        label = "blank" if answer is blank else f"{answer.role} (answer {number})"
        code = None if answer is blank else answer.code
        run = runner.run(exercise, code, is_solution=answer.role == "solution")
        feedback = "\n".join(filter(None, [run.error, run.result.text()]))
        proof.trials.append((label, run.result.score, feedback))
        # A blank notebook must run to its end, so the starter may not raise either.
        may_raise = answer.role == "wrong" and answer is not blank
        fault = _fault(answer, run)
        if run.error and not may_raise:
            fault = "raised an error"
        if fault:
            proof.problems.append(f"The {label} {fault}.\n{feedback}")
        if answer.role == "solution":
            proof.is_hands_on |= run.is_hands_on
            solution = None if fault else run
    proof.problems += _omissions(exercise, answers, proof.is_hands_on)
    return proof, solution


def _choose(
    lab: LabSource, solutions: dict[str, Run], mutation: Mutation, proofs: dict[str, Proof]
) -> dict[str, list[Mutant]]:
    """The mutants to try, by exercise. A listed name that fits none of them is a problem."""
    everything = []
    for key, run in solutions.items():
        mutants = mutants_of(run.scene, run.outcome, ClusterSpec(workers=lab.workers).worker_names)
        everything += [(key, mutant) for mutant in mutants]
        for pattern in lab.right_mutants.get(key, []):
            if not any(fnmatchcase(mutant.name, pattern) for mutant in mutants):
                proofs[key].problems.append(f"answers.md lists `{pattern}`, which is no mutant.")
    places = range(len(everything))
    size = min(mutation.sample or len(places), len(places))
    chosen: dict[str, list[Mutant]] = {}
    for place in sorted(random.Random(f"{lab.name} {mutation.seed}").sample(places, size)):
        key, mutant = everything[place]
        chosen.setdefault(key, []).append(mutant)
    return chosen


def _try_mutants(run: MutationRun, mutants: list[Mutant], proof: Proof) -> None:
    if not run.is_faithful():
        proof.problems.append(
            "No mutant was tried: the solution does not score full when its objects are "
            "written a second time, as a mutant's are."
        )
        return
    proof.mutants = [run.try_mutant(mutant) for mutant in mutants]
    proof.problems += [result.problem for result in proof.mutants if result.problem]


def _fault(answer: Answer, run: Run) -> str:
    result = run.result
    wanted = answer.score if answer.role == "wrong" else result.max_score
    if result.outcome is Outcome.UNJUDGED:
        return "could not be judged"
    if answer.role == "wrong" and result.outcome is Outcome.PASSED:
        return "passed"
    if result.score != wanted:
        return f"scored {score_text(result.score)}, not {score_text(wanted)}"
    # A tick's sentence is there for any answer, so it cannot be what names this mistake.
    said = f"{run.error} {result.text(only_mistakes=True)}"
    if answer.says not in " ".join(said.split()):
        return f'got feedback without "{answer.says}"'
    return ""


def _omissions(exercise: Exercise, answers: list[Answer], is_hands_on: bool) -> list[str]:
    roles = [answer.role for answer in answers]
    needs = {
        "one solution": roles.count("solution") == 1,
        "a second right answer (also=), since it is hands-on": "also" in roles or not is_hands_on,
        "two wrong answers": roles.count("wrong") >= 2,
        "says= on each wrong answer": all(a.says for a in answers if a.role == "wrong"),
        "answers that differ": len({answer.code for answer in answers}) == len(answers),
        "two hints": len(exercise.hints) >= 2,
        "an explanation": bool(exercise.explanation),
    }
    return [f"It needs {need}." for need, is_met in needs.items() if not is_met]
