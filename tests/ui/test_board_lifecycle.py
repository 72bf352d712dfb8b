import os
import sys
import threading
from contextlib import closing

import pytest
from ipywidgets.widgets.widget import _instances as open_widgets

import schedlab
from schedlab.polling import poll
from tests.commands import run
from tests.contract.objects import workload

PATIENCE_SECONDS = 60


def threads():
    return {thread for thread in threading.enumerate() if thread.name.startswith("schedlab-")}


def test_a_new_board_replaces_the_old_and_close_leaves_nothing(cluster):
    # An earlier test's threads may still be ending, so they are told apart and not counted.
    others, widgets_before = threads(), set(open_widgets)
    schedlab.board(cluster)
    of_one = len(threads() - others)
    assert of_one
    schedlab.board(cluster)
    board = schedlab.board(cluster)
    assert poll(lambda: len(threads() - others) == of_one, PATIENCE_SECONDS), threads()
    board.close()
    board.close()
    assert poll(lambda: threads() <= others, PATIENCE_SECONDS), threads()
    assert set(open_widgets) == widgets_before


def test_the_controls_offer_a_stateful_set_made_while_the_board_is_open(cluster):
    def offering():
        widgets = list(open_widgets.values())
        return [w for w in widgets if "statefulset/app" in getattr(w, "options", ())]

    with closing(schedlab.board(cluster)):
        cluster.apply(workload("StatefulSet"))
        assert poll(lambda: len(offering()) == 2, PATIENCE_SECONDS)  # Scale's and Delete's.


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
