"""The `schedlab` command. Each subcommand imports what it needs, and only when it runs."""

import sys

from schedlab.cli.kubectl import run_kubectl
from schedlab.cli.output import say
from schedlab.errors import InputError, SchedlabError


def main() -> None:
    try:
        # Before any parsing: every argument is kubectl's own, `--help` and `--` included.
        if sys.argv[1:2] == ["kubectl"]:
            run_kubectl(sys.argv[2:])
        if sys.argv[1:] in (["status"], ["status", "--json"]):
            from schedlab.cli.status import show_status

            show_status(as_json=len(sys.argv) == 3)
            return
        if sys.argv[1:] == ["up"]:
            from schedlab.cli.up import start

            start()
            return
        from schedlab.cli.app import app

        app(prog_name="schedlab")
    except SchedlabError as error:
        say(f"Error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 3)
    except KeyboardInterrupt:
        sys.exit(130)
