"""`reflexion demo`."""

import tempfile
from contextlib import suppress
from pathlib import Path

import click

from reflexion.cli.dashboard import no_open_option, port_option, serve
from reflexion.cli.options import treat_termination_as_interrupt
from reflexion.cli.tour import show_tour


@click.command()
@click.option("--dashboard", is_flag=True, help="Open the dashboard on a sample store instead.")
@port_option
@no_open_option
def demo(dashboard: bool, port: int, no_open: bool) -> None:
    """Watch a failure become a lesson, in a throwaway store. No key is needed."""
    if (port or no_open) and not dashboard:
        raise click.UsageError("--port and --no-open go with --dashboard.")
    with tempfile.TemporaryDirectory(
        prefix="reflexion-demo-", ignore_cleanup_errors=True
    ) as temporary:
        if dashboard:
            _show_sample(Path(temporary), port, no_open=no_open)
        else:
            show_tour(Path(temporary, "shop"))


def _show_sample(folder: Path, port: int, *, no_open: bool) -> None:
    from reflexion.service.sample.building import sample_workspace

    treat_termination_as_interrupt()
    with suppress(KeyboardInterrupt), sample_workspace(folder) as workspace:
        serve(workspace, port, no_open=no_open, is_sample=True)
