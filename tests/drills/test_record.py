"""The student's record, and the drills that it brings up."""

import random
import shutil
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from schedlab import InputError
from schedlab.backends.home import Home
from schedlab_grader.drills.bank import choose, drills, odds
from schedlab_grader.drills.record import editing_record, record_path
from schedlab_grader.drills.terminal import plain

BANK = drills(Path("/nowhere"))
DAY = 24 * 3600


def passed(drill, **more):
    return replace(drill.new_run(1), score=drill.exercise.points, **more)


def test_what_was_failed_or_not_seen_lately_comes_up_most():
    failed, stale, unseen, *fresh = BANK
    runs = [replace(failed.new_run(1), score=0), passed(stale, started=time.time() - 30 * DAY)]
    runs += map(passed, fresh)
    chance = random.Random(0)
    counts = Counter(choose(BANK, runs, chance).exercise.id for _ in range(2000))
    first, *next_two = (key for key, _ in counts.most_common(3))
    assert (first, set(next_two)) == (failed.exercise.id, {stale.exercise.id, unseen.exercise.id})
    assert runs[-1].drill not in counts


def test_a_pass_with_help_counts_for_less():
    drill, now = BANK[0], time.time()
    for help_ in ({"hints": 1}, {"saw_solution": True}, {"failed_checks": 1}):
        assert odds(drill, [passed(drill, **help_)], now) > odds(drill, [], now)
    assert odds(drill, [passed(drill)], now) < odds(drill, [], now)


def test_a_slip_in_a_name_gets_a_guess():
    with pytest.raises(InputError, match='Did you mean "taints"'):
        drills(Path("/nowhere"), "taint")


@pytest.mark.parametrize("text", ["", "{", "[]", '{"format": 1}', '{"format": "x"}', "\x00"])
def test_a_damaged_record_is_put_aside(tmp_path, capsys, text):
    record_path(Home(tmp_path)).write_text(text)
    with editing_record(Home(tmp_path)) as record:
        assert record.runs == []
    assert [path.read_text() for path in tmp_path.glob("*.damaged-*")] == [text]
    assert "was damaged" in capsys.readouterr().err


def test_a_newer_record_is_left_alone(tmp_path):
    (path := record_path(Home(tmp_path))).write_text('{"format": 2}')
    with pytest.raises(InputError, match="newer schedlab"), editing_record(Home(tmp_path)):
        pass
    assert path.read_text() == '{"format": 2}'


def test_format_1_is_read_whole(tmp_path):
    stored = Path(__file__).parents[1] / "compatibility" / "released" / "drills-1.json"
    shutil.copy(stored, record_path(Home(tmp_path)))
    with editing_record(Home(tmp_path)) as record:
        assert [(run.drill, run.seed, run.is_passed) for run in record.runs] == [
            ("admit-one-app", 4, True)
        ]
        assert (record.exam.current, len(record.exam.questions)) == (0, 1)


def test_a_task_is_wrapped_anew_but_its_lists_and_code_stay(monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    text = (
        "Get\n**it** to run on `node-01`:\n- one\n  item that is long\n- two\n\n```\na:\n  b\n```"
    )
    assert plain(text) == (
        "Get it to run on\n`node-01`:\n- one item that is\n  long\n- two\n\n    a:\n      b"
    )
