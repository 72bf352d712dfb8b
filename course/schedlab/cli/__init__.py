"""The `schedlab` command. Each subcommand imports what it needs, and only when it runs."""

import os
import sys

from schedlab.errors import InputError, SchedlabError


def say(text: str) -> None:
    """Progress and news go to standard error, so that standard output can be parsed."""
    print(text, file=sys.stderr, flush=True)


def run_kubectl(arguments: list[str]) -> None:
    from schedlab.backends.home import Home
    from schedlab.backends.recovery import require_running

    home = Home.default()
    require_running(home, say)
    os.execv(home.kubectl, [str(home.kubectl), *arguments])


def main() -> None:
    try:
        # Before any parsing: every argument is kubectl's own, `--help` and `--` included.
        if sys.argv[1:2] == ["kubectl"]:
            run_kubectl(sys.argv[2:])
        if sys.argv[1:] in (["status"], ["status", "--json"]):
            from schedlab.cli.status import show_status

            show_status(as_json=len(sys.argv) == 3)
            return
        from schedlab.cli.app import app

        app(prog_name="schedlab")
    except SchedlabError as error:
        say(f"Error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 3)
    except KeyboardInterrupt:
        sys.exit(130)
