"""`teach feedback`, and nbgrader's own commands, for work that did not arrive in the usual way."""

import shutil

from nbgrader.converters import GenerateFeedback


def as_if_submitted(course, student, file_name):
    """Returns the folder in which that student's own nbgrader keeps its copy."""
    folder = course.path("submitted", student).parent
    course.path("submitted", student).rename(folder / file_name)
    for step in ("submitted", "autograded"):
        course.path(step, student).with_name("submission_secret.txt").write_text(f"{student}'s")
    cache = course.root.parent / f"cache of {student}"
    shutil.copytree(folder, cache / "schedlab" / f"{student}+tiny+2030-01-01 09:00:00.000000 UTC")
    return cache


def test_a_hand_placed_submission_stops_nobody_and_a_renamed_notebook_gets_its_page(old_course):
    """ann's folder has no secret, and comes first."""
    old_course.call("extend", "tiny", "ann", "--days", "1")  # This stores the records anew.
    old_course.call("extend", "tiny", "late", "--days", "0.1")
    (old_course.root / "exchange").mkdir(exist_ok=True)
    cache = as_if_submitted(old_course, "late", "My lab (2).ipynb")
    old_course.path("autograded", "ann").with_name("timestamp.txt").unlink()
    old_course.convert(GenerateFeedback)
    assert "Not released to ann" in old_course.nbgrader("release_feedback").stderr

    home = old_course.root.parent / "home"
    home.mkdir()
    settings = f"--Exchange.cache={cache}", f"--Exchange.root={old_course.root / 'exchange'}"
    old_course.nbgrader("fetch_feedback", "--course=schedlab", *settings, cwd=home)
    (fetched,) = home.glob("tiny/feedback/*/*")
    assert fetched.name == "My lab (2).html"
    assert fetched.read_bytes() == old_course.path("feedback", "late", ".html").read_bytes()

    shutil.rmtree(old_course.root / "exchange" / "schedlab")
    done = old_course.call("feedback", "tiny")
    assert done.exit_code == 1
    assert "Released to 1 student.\nNot released to ann" in done.stdout
    assert {path.suffix for path in old_course.root.glob("exchange/schedlab/feedback/*")} == {
        ".html"
    }
