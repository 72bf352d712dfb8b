"""`schedlab teach new` and `verify`."""

import json
import os
import re
import shutil
import textwrap
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from schedlab.cli.app import BackendOption
from schedlab.errors import InputError
from schedlab.wording import counted, did_you_mean
from schedlab_grader.exercises.points import score_text

if TYPE_CHECKING:
    from schedlab_grader.authoring.trials import Proof
    from schedlab_grader.notebooks.source import LabSource

_MOST_SCORES = 20
_VARIANTS = (
    "Seeds tried: {seeds}. Variants seen: {distinct}, or {distinct_but_for_names} but for names. "
    "Steps: {steps}. Faults: {faults}. Copying worked {copies_passed} of {copies} times, or "
    "{renamed_passed} of {renamed} with the names put right."
)


def _print(proof: "Proof", verbose: bool) -> None:
    first_seed = proof.trials[: len(proof.trials) // proof.variants.get("seeds", 1)]
    scores = " ".join(score_text(score) for _, score, _ in first_seed[:_MOST_SCORES])
    kind = "hands-on" if proof.is_hands_on else "prediction"
    sign = "✗" if proof.problems else "✓"
    mutants = f"; {counted(len(proof.mutants), 'mutant')}" if proof.mutants else ""
    print(f"{sign} {proof.lab} {proof.exercise} ({kind}; scores {scores}{mutants})", flush=True)
    if proof.variants:
        print(f"    {_VARIANTS.format_map(Counter(proof.variants))}", flush=True)
    feedback = [f"{label}: {text}" for label, _, text in proof.trials]
    feedback += [f"mutant `{one.name}` ({one.verdict}): {one.feedback}" for one in proof.mutants]
    for text in (*(feedback if verbose else []), *proof.problems):
        print(textwrap.indent(text, "    "))


def _mutant_counts(proofs: "list[Proof]") -> str:
    from schedlab_grader.authoring.mutants.run import Verdict

    counts = Counter(mutant.verdict for proof in proofs for mutant in proof.mutants)
    words = {
        Verdict.CAUGHT: "caught",
        Verdict.RIGHT: "listed as right",
        Verdict.INVALID: "refused by Kubernetes",
        Verdict.REJECTED: "listed as right but marked down",
        Verdict.UNJUDGED: "not judged",
    }
    parts = [f"{counts[verdict]} {text}" for verdict, text in words.items() if counts[verdict]]
    parts.append(counted(counts[Verdict.SURVIVED], "unexplained survivor"))
    return f"{counted(counts.total(), 'mutant')}: {', '.join(parts)}."


def _labs_named(name: str | None) -> "list[LabSource]":
    from schedlab_grader.notebooks.source import BANK, all_labs, all_topics, find_lab

    labs, topics = all_labs(Path.cwd()), all_topics(Path.cwd())
    if name is None:
        return list(labs.values())
    if name == BANK and name not in labs:
        return list(topics.values())
    return [topics[name] if name in topics and name not in labs else find_lab(name, Path.cwd())]


def new(name: Annotated[str, typer.Argument(metavar="NAME")]) -> None:
    """Write a small proven lab in labs/NAME, with comments on what to change."""
    from schedlab_grader.notebooks.source import BANK, all_labs, shipped_folder

    if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,59}", name):
        raise InputError('Name the lab with lower-case letters, digits and "-", as in gpu-pool.')
    if (folder := Path("labs", name)).exists() or name in (BANK, *all_labs()):
        raise InputError(f"There is already a {name}. Choose another name.")
    try:
        scaffold = shipped_folder() / "templates" / "new"
        shutil.copytree(scaffold, folder, ignore=shutil.ignore_patterns("__pycache__"))
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error}") from error
    print(f"Wrote {folder}/lab.md, exercises.py and answers.md.")
    print(f"Next: schedlab teach verify {name} --mutants")


def verify(
    lab: Annotated[
        str | None,
        typer.Argument(help="A lab, an exam, a topic, or `drills`. Default: every lab."),
    ] = None,
    exercise: Annotated[list[str] | None, typer.Option(help="Only this exercise's id.")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Labs at once. Default: cores.")] = None,
    mutants: Annotated[
        bool, typer.Option("--mutants", help="Also try each solution with small mistakes in it.")
    ] = False,
    sample: Annotated[int | None, typer.Option(min=1, help="Only this many mutants a lab.")] = None,
    seed: Annotated[int, typer.Option(help="Chooses the sample, and the first variant.")] = 0,
    seeds: Annotated[int, typer.Option(min=1, help="Variants of each exercise that draws.")] = 3,
    verbose: Annotated[bool, typer.Option("--verbose", help="Show all feedback.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    backend: BackendOption = None,
) -> None:
    """Prove labs: blank scores 0, right answers score full, and wrong answers fail."""
    from schedlab_grader.authoring.pool import prove_all
    from schedlab_grader.authoring.proof import Scope
    from schedlab_grader.classroom.exams.definition import Exam, exam_names
    from schedlab_grader.classroom.layout import course_around

    scope = Scope(exercise or [], mutants or bool(sample), sample, seed, seeds)
    if lab in exam_names(root := course_around(Path.cwd()) or Path.cwd()):
        made = Exam(root, lab)
        labs, exercise = list(made.questions.labs.values()), exercise or list(made.questions.topics)
        scope = Scope(exercise, papers={one: made.seed(one) for one in made.students})
    else:
        labs = _labs_named(lab)
    known = [key for source in labs for key in source.exercises]
    for key in exercise or []:
        if key not in known:
            raise InputError(f'There is no exercise "{key}".{did_you_mean(key, known)}')
    labs = [source for source in labs if not exercise or set(exercise) & set(source.exercises)]
    for source in [] if as_json else labs:
        for note in source.declared.notes:
            print(f"{source.name}: {note}", flush=True)
    proofs = []
    for proof in prove_all(labs, scope, backend, jobs or os.cpu_count() or 1):
        proofs.append(proof)
        if not as_json:
            _print(proof, verbose)
    proven = sum(not proof.problems for proof in proofs)
    tried = sum(len(proof.trials) for proof in proofs)
    summary = f"{proven} of {len(proofs)} exercises proven, with {tried} answers."
    summary += f"\n{_mutant_counts(proofs)}" if scope.has_mutants else ""
    if failed := [f"{proof.lab} {proof.exercise}" for proof in proofs if proof.problems]:
        summary += f"\nNot proven: {', '.join(failed)}."
    print(json.dumps([asdict(proof) for proof in proofs]) if as_json else summary)
    raise typer.Exit(proven < len(proofs))
