"""`schedlab rehearse`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from schedlab.cli.dumps import DumpOption, with_expanded
from schedlab.cli.output import step
from schedlab.errors import InputError

app = typer.Typer(
    help="Try a drain, an upgrade, an outage or more replicas on a temporary copy of a cluster.",
    no_args_is_help=True,
)

Nodes = Annotated[list[str] | None, typer.Argument(metavar="[NODE]...")]
Selector = Annotated[str, typer.Option("--selector", "-l", help="Pick nodes by label: pool=gpu.")]
Namespace = Annotated[
    str | None, typer.Option("--namespace", "-n", help="List only this namespace's blockers.")
]
Config = Annotated[Path | None, typer.Option(help="The cluster's KubeSchedulerConfiguration.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@app.command()
def drain(
    nodes: Nodes = None,
    selector: Selector = "",
    dumps: DumpOption = None,
    scheduler_config: Config = None,
    namespace: Namespace = None,
    as_json: AsJson = False,
) -> None:
    """Drain these nodes together."""
    files, names = with_expanded(dumps, nodes)
    _run("drain", names, files, scheduler_config, as_json, selector=selector, namespace=namespace)


@app.command()
def upgrade(
    more: Annotated[list[str] | None, typer.Argument(hidden=True)] = None,
    selector: Selector = "",
    surge: Annotated[int, typer.Option(help="Extra nodes to have meanwhile.")] = 0,
    dumps: DumpOption = None,
    scheduler_config: Config = None,
    namespace: Namespace = None,
    as_json: AsJson = False,
) -> None:
    """Replace each worker in turn."""
    files, words = with_expanded(dumps, more)
    if words:
        raise InputError("An upgrade takes no names. Pick its nodes with -l, as in: -l pool=gpu")
    _run(
        "upgrade",
        [],
        files,
        scheduler_config,
        as_json,
        selector=selector,
        surge=surge,
        namespace=namespace,
    )


@app.command()
def outage(
    nodes: Nodes = None,
    selector: Selector = "",
    dumps: DumpOption = None,
    scheduler_config: Config = None,
    namespace: Namespace = None,
    as_json: AsJson = False,
) -> None:
    """Lose these nodes at once, with no eviction."""
    files, names = with_expanded(dumps, nodes)
    _run("outage", names, files, scheduler_config, as_json, selector=selector, namespace=namespace)


@app.command()
def scale(
    workload: Annotated[list[str], typer.Argument(metavar="WORKLOAD", help="As deployment/web.")],
    replicas: Annotated[int | None, typer.Option(help="Default: as many as would run.")] = None,
    dumps: DumpOption = None,
    scheduler_config: Config = None,
    namespace: Annotated[str | None, typer.Option("--namespace", "-n", help="Its own.")] = None,
    as_json: AsJson = False,
) -> None:
    """Say how many replicas would run in all."""
    files, words = with_expanded(dumps, workload)
    if len(words) != 1:
        raise InputError("Name one workload, as in: schedlab rehearse scale deployment/web")
    _run("scale", words, files, scheduler_config, as_json, replicas=replicas, namespace=namespace)


def _run(
    verb: str,
    names: list[str],
    dumps: list[Path],
    config: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    from schedlab import rehearse

    options |= {"dump": dumps or None, "scheduler_config": config, "progress": step}
    result = getattr(rehearse, verb)(*names, **options)
    print(json.dumps(result.to_json(), indent=2) if as_json else result)
    raise typer.Exit(0 if result.ok else 1)
