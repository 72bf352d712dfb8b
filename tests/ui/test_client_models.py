from IPython.core.formatters import DisplayFormatter
from kubernetes import client

from schedlab.ui.client_output import fold_client_models


class Shell:
    display_formatter = DisplayFormatter()


def test_a_long_object_is_folded_and_escaped_and_a_short_one_is_not():
    fold_client_models(Shell)
    labels = {f"label-{number}": "<b>" for number in range(30)}
    node = client.V1Node(metadata=client.V1ObjectMeta(name="<i>", labels=labels))
    html = Shell.display_formatter.format(node)[0]["text/html"]
    assert html.startswith("<details><summary>V1Node &lt;i&gt;:")
    assert html.count("&lt;b&gt;") == 30
    taint = client.V1Taint(key="spray", effect="NoSchedule")
    assert "text/html" not in Shell.display_formatter.format(taint)[0]
