"""Drills as a terminal shows them."""

import os
import re
import shutil
import textwrap

from schedlab.backends.home import Home
from schedlab.wording import counted
from schedlab_grader.drills.record import MockExam
from schedlab_grader.exercises.lab import Exercise
from schedlab_grader.exercises.points import points_text, score_text
from schedlab_grader.exercises.results import State
from schedlab_grader.notebooks.source import Variant

# A script that is run in a shell which points at another cluster must stop here.
_GUARD = "# Go no further on any other cluster.\nkubectl config use-context schedlab || exit\n"
_ITEM = re.compile(r"\n(?=(?:[-*]|\d+\.) )")


def plain(markdown: str) -> str:
    """Wrap Markdown for a terminal, since drawn values leave its lines ragged."""
    width, blocks = min(100, shutil.get_terminal_size().columns), []
    for number, part in enumerate(re.split(r"(?m)^```.*$", markdown)):
        if number % 2:
            blocks.append(textwrap.indent(part.strip("\n"), "    "))
            continue
        for paragraph in filter(None, map(str.strip, re.split(r"\n\s*\n", part))):
            lines = [
                textwrap.fill(
                    " ".join(item.replace("**", "").split()),
                    width,
                    subsequent_indent="  " if _ITEM.match(f"\n{item}") else "",
                    break_long_words=False,
                    break_on_hyphens=False,
                )
                for item in _ITEM.split(paragraph)
            ]
            blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def task_text(heading: str, variant: Variant) -> str:
    return f"{heading}\n\n{plain(variant.task_and_starter)}"


def drill_heading(variant: Variant) -> str:
    exercise = variant.exercise
    level = f", level {exercise.level}" if exercise.level else ""
    return f"{exercise.title} ({exercise.id}, seed {variant.seed}; {variant.lab.name}{level})"


def lesson_line(exercise: Exercise) -> str:
    lab, _, section = exercise.lesson.partition("#")
    return f'The lesson: "{section}", in the lab {lab}.' if section else ""


def script(solution: str) -> str:
    first, _, rest = solution.partition("\n")
    if first.strip() not in ("%%sh", "%%bash"):
        return textwrap.indent(f"This solution is a notebook's cell:\n{solution}", "# ")
    return f"{_GUARD}\n{rest}"


def shell_warning(home: Home) -> str:
    if os.environ.get("KUBECONFIG") == str(home.kubeconfig):
        return ""
    return (
        "kubectl in this shell does NOT point at the practice cluster. First run: "
        'eval "$(schedlab env)"'
    )


def clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes} min {rest} s left" if minutes < 5 else f"{counted(minutes, 'minute')} left"


def task_list(exam: MockExam) -> str:
    lines = []
    for index, run in enumerate(exam.questions):
        state = "untouched" if run.is_untouched else "worked on"
        state = "you are here" if index == exam.current else state
        lines.append(f"{index + 1:>3}. {run.title} ({points_text(run.points)}): {state}")
    return "\n".join(lines)


def review(exam: MockExam) -> str:
    lines = []
    for number, run in enumerate(exam.questions, 1):
        state = State.UNANSWERED if run.score is None else State.of_score(run.score, run.points)
        score = f"{score_text(run.score or 0)} of {points_text(run.points)}"
        lines.append(f"{state.sign} {number}. {run.title} ({run.topic}): {score}")
        if not run.is_passed:
            details = run.feedback.splitlines()
            details = (details[1:] or details) if details else ["It was not handed in."]
            details.append(f"Try it again: schedlab drill start {run.drill} --seed {run.seed}")
            lines += [f"    {line}" for line in details]
    earned = sum(run.score or 0 for run in exam.questions)
    possible = sum(run.points for run in exam.questions)
    total = (
        f"Your score: {score_text(earned)} of {points_text(possible)} ({earned / possible:.0%})."
    )
    return "\n".join([*lines, "", total])
