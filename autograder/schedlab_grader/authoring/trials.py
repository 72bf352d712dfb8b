"""Tries the answers to one variant: blank scores 0, right ones score full, and wrong ones fail."""

import re
from dataclasses import dataclass, field

from schedlab_grader.authoring.mutants.run import MutantResult, MutationRun
from schedlab_grader.authoring.mutants.solutions import Mutant
from schedlab_grader.authoring.runner import Run, Runner
from schedlab_grader.exercises.points import score_text
from schedlab_grader.exercises.results import Outcome
from schedlab_grader.notebooks.source import Answer, Variant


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
    # Counts, for an exercise that draws.
    variants: dict[str, int] = field(default_factory=dict)


def stopping_at_an_error(code: str) -> str:
    """Add `set -e` to a shell cell, which would otherwise report only its last command."""
    return re.sub(r"\A(%%(?:ba)?sh)\n", r"\1\nset -e\n", code)


def try_answers(runner: Runner, variant: Variant, proof: Proof) -> list[tuple[Answer, Run]]:
    """Try each answer. Return the runs that went as they should, and report the others."""
    blank, sound = Answer(variant.exercise.id, "wrong", variant.starter), []
    for number, answer in enumerate([blank, *variant.answers]):
        label = "blank" if answer is blank else f"{answer.role} (answer {number})"
        # A blank notebook must run to its end, so the starter may not raise either.
        may_raise = answer.role == "wrong" and answer is not blank
        code = answer.code if may_raise else stopping_at_an_error(answer.code)
        run = runner.run(variant.exercise, code, is_solution=answer.role == "solution")
        feedback = "\n".join(filter(None, [run.error, run.result.text()]))
        proof.trials.append((label, run.result.score, feedback))
        fault = "raised an error" if run.error and not may_raise else _fault(answer, run)
        if answer is blank and run.result.must_start_over:
            fault = "is told to start over. Make `final` depend on what has happened"
        if fault:
            proof.problems.append(f"The {label} {fault}.\n{feedback}")
        else:
            sound.append((answer, run))
        if answer.role == "solution":
            proof.is_hands_on |= run.is_hands_on
    return sound


def try_mutants(run: MutationRun, mutants: list[Mutant], proof: Proof) -> None:
    if not run.is_faithful():
        proof.problems.append(
            "No mutant was tried: the solution does not score full when its objects are "
            "written a second time, as a mutant's are."
        )
        return
    results = [run.try_mutant(mutant) for mutant in mutants]
    proof.mutants += results
    proof.problems += [result.problem for result in results if result.problem]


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


def omissions(variant: Variant, is_hands_on: bool) -> list[str]:
    exercise, answers = variant.exercise, variant.answers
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
