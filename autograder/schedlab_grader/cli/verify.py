"""`schedlab teach verify`."""

import json
import multiprocessing
import os
import textwrap
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from schedlab.cli.app import BackendOption
from schedlab.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from schedlab_grader.marking.proof import Proof


def _prove(folder: Path, only: list[str], backend: str | None) -> "list[Proof]":
    from schedlab_grader.marking.proof import prove
    from schedlab_grader.notebooks.source import LabSource

    return list(prove(LabSource(folder), only, backend))


def _print(proof: "Proof", verbose: bool) -> None:
    scores = " ".join(f"{score:g}" for _, score, _ in proof.trials)
    kind = "hands-on" if proof.is_hands_on else "prediction"
    sign = "✗" if proof.problems else "✓"
    print(f"{sign} {proof.lab} {proof.exercise} ({kind}; scores {scores})", flush=True)
    feedback = [f"{label}: {text}" for label, _, text in proof.trials] if verbose else []
    for text in (*feedback, *proof.problems):
        print(textwrap.indent(text, "    "))


def verify(
    lab: Annotated[str | None, typer.Argument(help="One lab. Default: all of them.")] = None,
    exercise: Annotated[list[str] | None, typer.Option(help="Only this exercise's id.")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Labs at once. Default: cores.")] = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Show all feedback.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    backend: BackendOption = None,
) -> None:
    """Prove labs: blank scores 0, right answers score full, and wrong answers fail."""
    from schedlab_grader.notebooks.source import all_labs, find_lab

    labs = [find_lab(lab, Path.cwd())] if lab else list(all_labs(Path.cwd()).values())
    known = [key for source in labs for key in source.exercises]
    for key in exercise or []:
        if key not in known:
            raise InputError(f'There is no exercise "{key}".{did_you_mean(key, known)}')
    labs = [source for source in labs if not exercise or set(exercise) & set(source.exercises)]
    proofs = []
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(jobs or os.cpu_count(), context, max_tasks_per_child=1) as pool:
        for job in [pool.submit(_prove, source.folder, exercise or [], backend) for source in labs]:
            for proof in job.result():
                proofs.append(proof)
                if not as_json:
                    _print(proof, verbose)
    proven = sum(not proof.problems for proof in proofs)
    tried = sum(len(proof.trials) for proof in proofs)
    summary = f"{proven} of {len(proofs)} exercises proven, with {tried} answers."
    print(json.dumps([asdict(proof) for proof in proofs]) if as_json else summary)
    raise typer.Exit(proven < len(proofs))
