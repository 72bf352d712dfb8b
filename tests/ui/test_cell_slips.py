import pytest

from schedlab import InputError
from schedlab.ui.cell_slips import read_cell


def read(cell):
    return "".join(read_cell(cell.splitlines(keepends=True)))


@pytest.mark.parametrize("above", ["# one\n", "\n\n", "  # one\n\n# two\n"])
@pytest.mark.parametrize("magic", ["%%apply", "%%apply -n hive", "%%bash"])
def test_comments_go_below_the_magic_so_that_lines_keep_their_numbers(above, magic):
    assert read(f"{above}{magic}\nkind: Pod\n") == f"{magic}\n{above}kind: Pod\n"


@pytest.mark.parametrize(
    "cell",
    [
        "",
        "# %%apply\n",
        "\n%%writefile pod.yaml\nkind: Pod\n",
        "%%bash\nkubectl get pods\n",
        'text = """\n%%apply\nkubectl get pods\n"""\n',
        "!kubectl cordon node01 && \\\nkubectl get nodes\n",
        "kubectl = 'x'\n",
        "kind: str = 'Pod'\n",
    ],
)
def test_a_sound_cell_is_left_alone(cell):
    assert read(cell) == cell


@pytest.mark.parametrize(
    ("cell", "advice"),
    [
        ("# Mine\n%%writefile pod.yaml\n", "%%writefile must be the cell's first line"),
        ("x = 1\n\n%%apply\n", "it is on line 3"),
        ("# YOUR ANSWER HERE\napiVersion: apps/v1\n", "put %%apply above it"),
        ("x = 1\n$ kubectl -n hive get pods\n", "Line 2 is a shell command"),
    ],
)
def test_any_other_slip_says_what_to_change(cell, advice):
    with pytest.raises(InputError, match=advice):
        exec(read(cell))
