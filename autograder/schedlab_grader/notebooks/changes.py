"""An answer that is written as a change to the solution."""

import re

from schedlab.errors import InputError

_STEP = re.compile(r"(?m)(?=[-+])((?:^-.*\n)*)((?:^\+.*\n)*)")


def is_a_change(code: str) -> bool:
    return bool(re.fullmatch(r"([-+]( .*)?\n+)+", f"{code}\n"))


def changed(solution: str, change: str, where: str) -> str:
    """Replace the text of each run of `-` lines with the `+` lines after it, or else add those."""
    for removed, added in _STEP.findall(f"{change}\n"):
        old, new = ([line[2:] for line in run.splitlines()] for run in (removed, added))
        if not old:
            solution = "\n".join([solution, *new])
            continue
        found = list(re.finditer(r"\s+".join(re.escape(line.strip()) for line in old), solution))
        if len(found) != 1:
            raise InputError(
                f'{where} changes "{old[0].strip()}", which its solution has {len(found)} times. '
                'After "- ", give text that it has exactly once.'
            )
        before, after = solution[: found[0].start()], solution[found[0].end() :]
        # The new lines stand to the old ones in the solution as they do in the change.
        line, margin = before.rpartition("\n")[2], len(old[0]) - len(old[0].lstrip())
        indent = " " * (len(line) - len(line.lstrip()))
        solution = (
            before + f"\n{indent}".join(one.removeprefix(" " * margin) for one in new) + after
        )
    return solution
