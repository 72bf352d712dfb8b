"""An exam keeps its own copy of the drills. Today's code must make the same papers from it."""

import json
from dataclasses import replace
from functools import partial

import pytest

from schedlab_grader.classroom.exams.definition import Exam
from schedlab_grader.exercises.recording import record_scene, replay_scene
from schedlab_grader.notebooks.papers import paper_key, papers_path, read_papers
from schedlab_grader.notebooks.source import all_topics
from tests.compatibility.folders import release_2_exam, released_drills
from tests.drills.shell import attempt_at, in_the_shell


@pytest.mark.parametrize(("release", "drills"), [(2, 32), (3, 38)])
def test_each_released_drill_keeps_its_text_scene_and_solution(tmp_path, release, drills):
    papers, topics = released_drills(release, tmp_path), all_topics(tmp_path)
    assert len(papers) == drills * 4
    for name, stored in papers.items():
        topic, key, seed = name.split()
        variant = topics[topic].variant(key, int(seed))
        assert stored == {
            "text": variant.task_and_starter,
            "scene": json.loads(json.dumps(record_scene(variant.exercise))),
            "solution": variant.solution,
        }


def test_a_paper_of_release_2_keeps_its_marks(shared_home, tmp_path):
    papers = read_papers(papers_path(release_2_exam(tmp_path), "midterm"))["papers"]
    exam = Exam(tmp_path, "midterm")
    for key, task in papers[paper_key("midterm", "ann")]["tasks"].items():
        variant = exam.questions.variant(key, exam.seed("ann"))
        exercise = replace(variant.exercise, scene=partial(replay_scene, task["scene"]))
        with attempt_at(shared_home, exercise) as attempt:
            assert attempt.judge().score == 0
            in_the_shell(shared_home, variant.solution.partition("\n")[2])
            assert attempt.judge().score == exercise.points
