"""Running a cell as JupyterLab does, with its id and the ids of the cells just deleted."""

import re
from html import unescape


def shown_by(message):
    content = message["content"]
    data = content.get("data", {})
    html = re.sub(r"(?s)<style.*?</style>|<[^>]+>", "", data.get("text/html", ""))
    plain = data.get("text/plain", "") + content.get("text", "")
    return unescape(html) + plain + "\n".join(content.get("traceback", []))


def run_cell(kernel, code, cell=None, deleted=()):
    """All that the cell shows."""
    content = {"code": code, "silent": False, "allow_stdin": False, "stop_on_error": False}
    metadata = {"cellId": cell, "deletedCells": list(deleted)} if cell else {}
    request = kernel.session.msg("execute_request", content, metadata=metadata)
    kernel.shell_channel.send(request)
    shown = []
    while True:
        message = kernel.get_iopub_msg(timeout=300)
        if message["parent_header"].get("msg_id") == request["msg_id"]:
            if message["content"].get("execution_state") == "idle":
                kernel.get_shell_msg(timeout=300)
                return "".join(shown)
            shown.append(shown_by(message))
