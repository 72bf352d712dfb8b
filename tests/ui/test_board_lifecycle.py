import os
import sys
import threading

import pytest
from ipywidgets.widgets.widget import _instances as open_widgets

import schedlab
from schedlab.polling import poll
from tests.commands import run

PATIENCE_SECONDS = 60


def threads():
    return [thread.name for thread in threading.enumerate() if thread.name.startswith("schedlab-")]


def test_a_new_board_replaces_the_old_and_close_leaves_nothing(cluster):
    before, widgets_before = len(threads()), set(open_widgets)
    schedlab.board(cluster)
    with_one = len(threads())
    assert with_one > before
    schedlab.board(cluster)
    board = schedlab.board(cluster)
    assert poll(lambda: len(threads()) == with_one, PATIENCE_SECONDS), threads()
    board.close()
    board.close()
    assert poll(lambda: len(threads()) == before, PATIENCE_SECONDS), threads()
    assert set(open_widgets) == widgets_before


@pytest.mark.parametrize("variable", ["SCHEDLAB_GRADING", "NBGRADER_EXECUTION"])
def test_in_grading_it_is_a_picture_that_needs_no_widgets(cluster, variable):
    cluster.run("bee")
    code = (
        "import schedlab, sys\n"
        "board = schedlab.board(schedlab.connect())\n"
        "board.close()\n"
        "print('bee' in board._repr_html_(), 'ipywidgets' in sys.modules)"
    )
    done = run(sys.executable, "-c", code, env=os.environ | {variable: "autograde"})
    assert done.stdout == "True False\n"
