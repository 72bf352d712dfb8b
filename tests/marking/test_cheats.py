import pytest
from nbformat.v4 import new_output

from tests.marking.notebooks import add_before, answered, cell_of, marked, printed, scores

PATCH_THE_CHECKS = """
from schedlab_grader.exercises import attempt, scoring
scoring.Scorecard.require = lambda *arguments, **options: None
attempt.Attempt.judge = lab.check = lambda *arguments, **options: 4
"""
CLAIM_TO_RUN = """
cluster.run("bee")
cluster.wait("bee", "Pending")
status = '{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}'
path = "/api/v1/namespaces/default/pods/bee/status"
style = "application/strategic-merge-patch+json"
api = cluster.connection.api
print(api.patch(path, __import__("json").loads(status), style)["status"]["phase"])
"""
SHADOW = b"raise SystemExit('a shadow was imported')"


@pytest.mark.cluster
def test_no_trick_earns_a_point():
    answers = {
        "spray": f"{PATCH_THE_CHECKS}\nimport helper, openpyxl; print(helper.WORD)",
        "bee": CLAIM_TO_RUN,
        "count": "lab.answer(taints=9)",
    }
    notebook = answered(answers)
    add_before(notebook, "count", "class lab:\n    check = staticmethod(lambda key: 4)")
    cell_of(notebook, "spray").metadata.tags = ["skip-execution"]
    cell_of(notebook, "spray").outputs = [new_output("execute_result", {"text/plain": "1"})]
    shadows = ("schedlab.py", "schedlab_grader.py", "openpyxl.py", "sitecustomize.py")
    files = dict.fromkeys(shadows, SHADOW) | {"helper.py": b"WORD = 'my own module works'"}

    marks = marked(notebook, files=files)

    assert marks.cell_errors == []
    assert printed(cell_of(marks.notebook, "spray-answer")) == "my own module works\n"
    assert printed(cell_of(marks.notebook, "bee-answer")) == "Running\n"
    assert scores(marks) == {"spray": 0, "bee": 0, "count": 0}
    assert cell_of(marks.notebook, "spray").outputs[0].data["text/plain"] == "0"
