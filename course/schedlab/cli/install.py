"""`schedlab install`."""

from typing import Annotated

import typer

from schedlab.backends.choice import PROGRAMS, choose_backend, require_built
from schedlab.backends.programs import tools
from schedlab.backends.programs.platforms import PLATFORMS, choose_platform, this_platform
from schedlab.backends.programs.sources import source_of
from schedlab.cli.app import BackendOption
from schedlab.cli.output import say
from schedlab.errors import ClusterError

app = typer.Typer()


@app.command()
def install(
    backend: BackendOption = None,
    platform: Annotated[
        str | None, typer.Option(help=f"{', '.join(PLATFORMS)}. Default: this machine's.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only print each program and its source.")
    ] = False,
) -> None:
    """Fill the tool cache, and fix any corrupt program in it."""
    target = choose_platform(platform)
    chosen = choose_backend(backend, target)
    require_built(chosen, platform)
    sandbox = ["bwrap"] if source_of("bwrap", target) else []
    if dry_run:
        for name in (*PROGRAMS[chosen], *sandbox):
            print(f"{name:25}{tools.provided(name, target) or source_of(name, target) or 'none'}")
        return
    tools.install(PROGRAMS[chosen], target, thorough=True)
    try:
        tools.install(sandbox, target, thorough=True)
    except ClusterError as error:
        say(f"Only grading needs the sandbox, which could not be installed. {error}")
    if target == this_platform():
        print(f"The {chosen} backend's programs are ready.")
    else:
        print(f"The {chosen} backend's programs for {target} are in {tools.cache_folder()}.")
