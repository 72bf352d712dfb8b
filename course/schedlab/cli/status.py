"""`schedlab status`. It is apart from the other commands so that it can start without typer."""

import json

from schedlab.backends.home import NOT_RUNNING, Home
from schedlab.cli.output import say


def show_status(as_json: bool) -> None:
    home = Home.default()
    running = home.is_running()
    facts = {
        "backend": home.state().get("backend"),
        "kubeconfig": str(home.kubeconfig),
        "kubectl": str(home.kubectl),
    }
    if report := home.crash_report():
        say(report)
    if as_json:
        print(json.dumps({"running": running} | (facts if running else dict.fromkeys(facts))))
    elif running:
        print("The cluster is running.", *(f"{k + ':':12}{v}" for k, v in facts.items()), sep="\n")
    else:
        print(NOT_RUNNING)
