"""`schedlab drill exam` and `schedlab drill next`."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from schedlab.backends.home import Home
from schedlab.cli.output import say
from schedlab.errors import InputError, SchedlabError
from schedlab_grader.cli import printable
from schedlab_grader.drills.record import Record, editing_record

if TYPE_CHECKING:
    from schedlab_grader.drills.mock_exam import Sitting

_NONE = "No mock exam is under way. Begin one with `schedlab drill exam`."


def _sitting(home: Home, record: Record) -> "Sitting | None":
    from schedlab_grader.drills.mock_exam import Sitting

    return Sitting(home, record, record.exam) if record.exam and not record.exam.is_over else None


def end_if_out_of_time(home: Home, record: Record) -> bool:
    sitting = _sitting(home, record)
    if sitting is None or sitting.seconds_left:
        return False
    sitting.end()
    say("The mock exam's time has run out. `schedlab drill exam --review` shows how it went.")
    return True


def _print_task(sitting: "Sitting", *, afresh: bool = False) -> None:
    from schedlab_grader.drills import terminal
    from schedlab_grader.exercises.points import points_text

    if lost := sitting.why_lost():
        now = "is as you last left it" if sitting.kept.exists() and not afresh else "starts afresh"
        say(f"{lost} This task {now}. What you had handed in is kept.")
    variant, exam = sitting.set_task(afresh=afresh), sitting.exam
    exercise, count = variant.exercise, len(exam.questions)
    heading = (
        f"Task {exam.current + 1} of {count}: {exercise.title} ({points_text(exercise.points)}; "
        f"{terminal.clock(sitting.seconds_left)})"
    )
    print(printable(terminal.task_text(heading, variant)))
    if sitting.following() is None:
        print("\n`schedlab drill next` hands this task in, and ENDS the exam.")
    else:
        print("\nHand it in, or skip it, with `schedlab drill next`.")
    others = [(n, run) for n, run in enumerate(exam.questions, 1) if n != exam.current + 1]
    if untouched := ", ".join(str(n) for n, run in others if run.is_untouched):
        print(f"Untouched tasks: {untouched}.")
    print("For another task: `schedlab drill goto N`. With no number, it lists them.")
    if Home.default().spec().runs_containers:
        print("On kind, you cannot come back to your work on a task. Its score is kept.")
    print("To start this task over: `schedlab drill start --again`.", flush=True)
    if warning := terminal.shell_warning(Home.default()):
        say(warning)


def _print_review(record: Record) -> None:
    from schedlab_grader.drills import terminal

    if record.exam is None:
        raise InputError("You have not sat a mock exam. Begin one with `schedlab drill exam`.")
    print(printable(terminal.review(record.exam)))


def show_task(*, afresh: bool = False) -> bool:
    """Print the mock exam's task or review. Return False if no mock exam is under way."""
    home = Home.default()
    with editing_record(home) as record:
        if end_if_out_of_time(home, record):
            _print_review(record)
        elif sitting := _sitting(home, record):
            _print_task(sitting, afresh=afresh)
        else:
            return False
    return True


def exam(
    questions: Annotated[int | None, typer.Option(min=1, help="Default: 10.")] = None,
    minutes: Annotated[
        float | None, typer.Option(min=0.01, max=10_000, help="Default: 6 a question.")
    ] = None,
    stop: Annotated[bool, typer.Option("--stop", help="Hand in this task, and end.")] = False,
    review: Annotated[bool, typer.Option("--review", help="Show the last result.")] = False,
) -> None:
    """Sit a timed mock exam, or go on with the one under way. The clock does not pause."""
    from schedlab_grader.drills.mock_exam import Sitting, begin

    home = Home.default()
    with editing_record(home) as record:
        has_run_out = end_if_out_of_time(home, record)
        sitting = _sitting(home, record)
        if sitting and stop:
            _stop(sitting, record)
        elif sitting and review:
            raise InputError("The review comes at the end. To end now, add --stop instead.")
        elif sitting:
            say("Going on with your mock exam. `schedlab drill exam --stop` ends it.")
            _print_task(sitting)
        elif review or (has_run_out and not (questions or minutes)):
            _print_review(record)
        elif stop:
            raise InputError(_NONE)
        else:
            _print_task(Sitting(home, record, begin(home, record, questions, minutes)))


def _stop(sitting: "Sitting", record: Record) -> None:
    # Whatever has become of the cluster or the drill, this is the way out.
    with suppress(SchedlabError):
        sitting.hand_in()
    sitting.end()
    _print_review(record)


def _hand_in(sitting: "Sitting") -> bool:
    from schedlab_grader.drills.scenes import SceneLost

    try:
        sitting.hand_in()
    except SceneLost as error:
        say(f"Nothing was handed in. {'' if sitting.why_lost() else error.cause}".strip())
        Home.default().forget_scene()
        _print_task(sitting)
        return False
    return True


def next_task() -> None:
    """In a mock exam: hand in this task, and get the next one."""
    home = Home.default()
    with editing_record(home) as record:
        if not end_if_out_of_time(home, record):
            if (sitting := _sitting(home, record)) is None:
                raise InputError(f"{_NONE} For another drill, run `schedlab drill start`.")
            if not _hand_in(sitting):
                return
            if (index := sitting.following()) is not None:
                sitting.move_to(index)
                _print_task(sitting)
                return
            sitting.end()
        _print_review(record)


def goto(
    number: Annotated[int | None, typer.Argument(metavar="[N]")] = None,
    again: Annotated[bool, typer.Option("--again", help="Start that task over.")] = False,
) -> None:
    """In a mock exam: hand in this task, keep its work, and move to task N. Or list the tasks."""
    from schedlab_grader.drills import terminal

    home = Home.default()
    with editing_record(home) as record:
        if end_if_out_of_time(home, record):
            _print_review(record)
            return
        if (sitting := _sitting(home, record)) is None:
            raise InputError(_NONE)
        if number is None:
            print(printable(terminal.task_list(sitting.exam)))
            return
        if not 1 <= number <= (count := len(sitting.exam.questions)):
            raise InputError(f"There is no task {number}. Give a number from 1 to {count}.")
        if number - 1 != sitting.exam.current:
            if not (again or sitting.is_open(number - 1)):
                raise InputError(
                    f"The score of task {number} is kept, but its work cannot be put back. To do "
                    "it from the start, for a new score, add --again."
                )
            if not _hand_in(sitting):
                return
            sitting.move_to(number - 1)
        _print_task(sitting, afresh=again)
