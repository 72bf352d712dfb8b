"""Writes the table in docs/syllabus.md from the labs. `make site` runs this."""

import re
from pathlib import Path

from schedlab_grader.exercises.points import points_text
from schedlab_grader.notebooks.source import LabSource, all_labs, all_topics

PAGE = Path(__file__).parents[1] / "syllabus.md"
_TABLE = re.compile(r"(?s)(<!-- from the labs -->\n).*(<!-- end -->)")


def builds_on(lab: LabSource) -> list[int]:
    stated = re.search(r"This lab builds on labs? (.*?)\.", lab.cells[0].source)
    return list(map(int, re.findall(r"\d+", stated[1]))) if stated else []


def _row(lab: LabSource, drills: list[tuple[str, str]]) -> str:
    listed = re.search(r"(?s)learn to:\n\n- (.*?)\n\n", f"{lab.cells[0].source}\n\n")
    assert listed, f"{lab.name} does not say what it teaches."
    outcomes = " ".join(listed[1].replace("\n- ", " ").replace("**", "").split())
    points = points_text(sum(one.points for one in lab.exercises.values()))
    topics = [topic for topic, lesson in drills if lesson.startswith(f"{lab.name}#")]
    cells = [
        f"[{lab.title.removeprefix('Lab ')}](../labs/{lab.name}/lab.md)",
        f"{outcomes[0].upper()}{outcomes[1:]} *{len(lab.exercises)} exercises, {points}.*",
        lab.minutes,
        ", ".join(map(str, builds_on(lab))) or "none",
        ", ".join(f"{topics.count(topic)} in `{topic}`" for topic in dict.fromkeys(topics)),
    ]
    return f"| {' | '.join(cells)} |"


def current_page() -> str:
    labs = list(all_labs().values())
    drills = [
        (name, one.lesson)
        for name, topic in all_topics().items()
        for one in topic.exercises.values()
    ]
    hours, minutes = divmod(sum(int(lab.minutes) for lab in labs), 60)
    exercises = sum(len(lab.exercises) for lab in labs)
    simulated = ", ".join(str(n) for n, lab in enumerate(labs, 1) if lab.spec.blueprint)
    lines = [
        f"There are {len(labs)} labs, with {exercises} graded exercises and {len(drills)} drills. "
        f"The labs take about {hours} hours and {minutes} minutes in all.",
        f"These need simulated nodes, and so do not run on kind or on an Intel Mac: {simulated}.",
        "",
        "| Lab | Students learn to | Minutes | After labs | Drills |",
        "| --- | --- | --: | --- | --- |",
        *(_row(lab, drills) for lab in labs),
    ]
    return _TABLE.sub(lambda found: "\n".join([found[1], *lines, "", found[2]]), PAGE.read_text())


if __name__ == "__main__":
    PAGE.write_text(current_page())
