"""`schedlab drill`, a command at a time."""

import json
import os
import re
from dataclasses import replace

from schedlab.backends.ledger import has_ended
from schedlab.backends.programs import tools
from schedlab.polling import poll
from schedlab_grader.drills.record import editing_record
from schedlab_grader.notebooks.source import all_topics
from tests.commands import run, schedlab
from tests.drills.shell import drill, in_the_shell
from tests.machine import journal_writers


def stats(home, topic, **options):
    rows = json.loads(drill(home, "stats", "--json", **options).stdout)
    row = next(row for row in rows if row["topic"] == topic)
    return row["goes"], row["passed"], row["unaided"]


def test_a_drill_from_start_to_stats(home, tmp_path):
    assert "No drill has been started" in drill(home, "check", check=False).stderr
    started = schedlab("drill", "start", "taints", "--seed", "4")
    assert 'First run: eval "$(schedlab env)"' in started.stderr
    key = re.search(r"\(([a-z-]+), seed 4; taints", started.stdout)[1]
    shown = drill(home, "show")
    assert (shown.stdout.strip() in started.stdout, shown.stderr) == (True, "")
    untouched = drill(home, "check", check=False)
    assert (untouched.returncode, stats(home, "taints")) == (1, (0, 0, 0))
    assert "Nothing has changed since the start" in untouched.stdout
    assert "Hint 2" not in drill(home, "hint").stdout
    assert re.search(r"(?s)Hint 1.*Hint 2.*The lesson", drill(home, "hint").stdout)

    script = drill(home, "solution").stdout
    assert all_topics()["taints"].variant(key, 4).solution.partition("\n")[2] in script
    (tmp_path / "other").write_text("{}")
    kubectl = {"KUBECONFIG": str(tmp_path / "other"), "PATH": f"{tmp_path}:{os.defpath}"}
    (tmp_path / "kubectl").symlink_to(tools.program("kubectl"))
    elsewhere = run("/bin/sh", input=script, env=kubectl | {"HOME": str(tmp_path)}, check=False)
    assert elsewhere.stderr == 'error: no context exists with the name: "schedlab"\n'
    in_the_shell(home, script)
    assert "Passed" in drill(home, "check").stdout
    assert stats(home, "taints") == (1, 1, 0)


def test_it_judges_what_happened_in_between(home, own_topic):
    drill(home, "start", "gently", cwd=own_topic)
    in_the_shell(home, "kubectl cordon node01 node02; kubectl uncordon node02")
    failed = drill(home, "check", check=False)
    assert failed.returncode == 1
    assert "One node should be closed at a time, but two were" in failed.stdout

    (first,) = journal_writers(home)
    drill(home, "start", "--again")
    assert poll(lambda: has_ended(first), 60)
    in_the_shell(home, "kubectl cordon node01")
    drill(home, "check")
    assert stats(home, "own", cwd=own_topic) == (1, 1, 0)

    (second,) = journal_writers(home)
    second.kill()
    assert poll(lambda: has_ended(second), 60)
    lost = drill(home, "check", check=False)
    assert (lost.returncode, lost.stdout) == (3, "")
    assert "has been lost. Nothing was counted. Set the same task again" in lost.stderr


def test_a_lost_scene_is_named_and_can_be_set_again(own_home, own_topic):
    task = drill(own_home, "start", "reserve-a-node", cwd=own_topic).stdout
    (writer,) = journal_writers(own_home)
    for command, cause in (("reset", "A reset"), ("down", "has stopped"), ("up", "has restarted")):
        schedlab(command)
        done = drill(own_home, "check", check=False)
        assert done.returncode == 3
        assert cause in done.stderr
        assert "schedlab drill start --again" in done.stderr
    assert poll(lambda: has_ended(writer), 60)
    assert drill(own_home, "start", "--again").stdout == task
    in_the_shell(own_home, drill(own_home, "solution").stdout)
    drill(own_home, "check")


def test_a_mock_exam_gives_no_verdict_until_its_end(home, cluster):
    first = drill(home, "exam", "--questions", "3", "--minutes", "600").stdout
    assert first.startswith("Task 1 of 3")
    assert "seed" not in first
    for command in ("check", "hint", "solution", "start"):
        refused = drill(home, command, check=False)
        assert (refused.returncode, refused.stdout) == (2, "")
    with editing_record(home) as record:
        go, *others = record.exam.questions
    assert len({one.topic for one in (go, *others)}) == 3
    cluster.reset()
    assert "This task starts afresh" in drill(home, "next").stderr
    in_the_shell(
        home, all_topics()[go.topic].variant(go.drill, go.seed).solution.partition("\n")[2]
    )
    assert drill(home, "exam").stdout.startswith("Task 1 of 3")
    assert drill(home, "next").stdout.startswith("Task 2 of 3")
    assert home.exam_file.exists()
    assert stats(home, go.topic) == (0, 0, 0)
    drill(home, "next")
    with editing_record(home) as record:
        record.exam = replace(record.exam, deadline=0)

    review = drill(home, "next").stdout
    assert re.findall(r"(?m)^(.) \d\. ", review) == ["✓", "✗", "○"]
    assert f"Your score: {go.points} of {sum(one.points for one in (go, *others))} points" in review
    assert f"schedlab drill start {others[0].drill} --seed {others[0].seed}" in review
    assert drill(home, "exam", "--review").stdout == review
    assert stats(home, go.topic) == (1, 1, 1)
    assert not home.exam_file.exists()
