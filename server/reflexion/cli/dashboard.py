"""`reflexion dashboard`."""

from contextlib import suppress
from urllib.parse import urlencode

import click

from reflexion.cli import options
from reflexion.service.workspace import Workspace

port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1. Default: a free one."
)
no_open_option = click.option("--no-open", is_flag=True, help="Print the URL, but open no browser.")


@click.command()
@port_option
@no_open_option
@options.project
def dashboard(port: int, no_open: bool, project: str | None) -> None:
    """See what your agents have learned, and correct it, in a browser."""
    options.treat_termination_as_interrupt()
    with suppress(KeyboardInterrupt):
        serve(options.open_workspace(), port, no_open=no_open, project=project)


def serve(
    workspace: Workspace,
    port: int,
    *,
    no_open: bool,
    project: str | None = None,
    is_sample: bool = False,
) -> None:
    from reflexion.dashboard.browser import open_in_browser
    from reflexion.dashboard.server import Dashboard

    location = workspace.store.db.location  # A broken store is an error here, not a broken page.
    server = Dashboard(workspace, port, is_sample=is_sample)
    url = server.url
    if project:
        url += f"&{urlencode({'project': workspace.project(project).name})}"
    click.echo(url)
    shown = "a sample store" if is_sample else location
    click.echo(f"Showing {shown}. Press Ctrl-C to stop.", err=True)
    if not no_open:
        open_in_browser(url)
    server.run()
