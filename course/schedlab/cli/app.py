"""The commands that manage the cluster, and the lazy loading of all others."""

import shlex
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from schedlab.backends.home import Home
from schedlab.backends.recovery import require_running
from schedlab.cli.dumps import DumpOption, with_expanded
from schedlab.cli.kubectl import run_kubectl
from schedlab.cli.output import say
from schedlab.cli.status import show_status
from schedlab.errors import InputError

_OWN = {name: f"schedlab.cli.{name}:app" for name in ("explain", "rehearse", "doctor", "install")}

BackendOption = Annotated[
    str | None,
    typer.Option(
        help="embedded or kind. Default: SCHEDLAB_BACKEND, else embedded (Intel Macs: kind)."
    ),
]


def _lazy_commands() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {entry.name: entry.value for entry in entry_points(group="schedlab.commands")} | _OWN


class _LazyGroup(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return [*_lazy_commands(), *super().list_commands(ctx)]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if found := super().get_command(ctx, cmd_name):
            return found
        if not (target := _lazy_commands().get(cmd_name)):
            return None
        module, attribute = target.split(":")
        command = typer.main.get_command(getattr(import_module(module), attribute))
        command.name = cmd_name
        command.params = [p for p in command.params if not str(p.name).endswith("_completion")]
        return command


app = typer.Typer(
    cls=_LazyGroup,
    help="A course on Kubernetes scheduling, with a real scheduler. Begin with `schedlab start`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"schedlab {version('schedlab')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def up(
    backend: BackendOption = None,
    workers: Annotated[
        int | None, typer.Option(help="1 to 200. Default: as many as it has now, else 3.")
    ] = None,
    dumps: DumpOption = None,
    more: Annotated[list[str] | None, typer.Argument(hidden=True)] = None,
) -> None:
    """Start the cluster, or change its size. Returns when a pod can run."""
    from schedlab.cli.up import start

    files, words = with_expanded(dumps, more)
    if words or (files and workers is not None):
        raise InputError("Give either --workers N or --from DUMP, and nothing else.")
    start(backend, workers, files)


@app.command()
def down() -> None:
    """Remove the cluster, with all of its processes, containers and files."""
    from schedlab.backends import lifecycle

    print("The cluster is gone." if lifecycle.down(Home.default()) else "No cluster was running.")


@app.command()
def reset(backend: BackendOption = None) -> None:
    """Put the cluster back as it was when new, starting one if need be."""
    from schedlab.backends import lifecycle
    from schedlab.errors import ClusterError
    from schedlab.kube.connection import Connection
    from schedlab.kube.reset import reset

    home = Home.default()
    if not lifecycle.up(home, backend=backend, say=say):
        try:
            reset(Connection(home))
        except ClusterError as error:
            say(f"This cluster is past repair, so a new one replaces it. {error}")
            spec = home.spec(with_objects=True)
            lifecycle.down(home)
            lifecycle.up(home, spec)
    print("The cluster is as new.")


@app.command()
def status(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False) -> None:
    """Say whether the cluster runs, and where its kubeconfig and kubectl are."""
    show_status(as_json)


@app.command()
def env() -> None:
    """Print shell lines that point plain kubectl at the cluster: eval "$(schedlab env)"."""
    home = Home.default()
    require_running(home, say)
    print(f"export KUBECONFIG={shlex.quote(str(home.kubeconfig))}")
    print(f'export PATH={shlex.quote(str(home.kubectl.parent))}:"$PATH"')


@app.command()
def kubectl(arguments: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Run kubectl against the cluster."""
    run_kubectl(arguments or [])
