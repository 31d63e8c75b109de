"""`reflexion serve`, `dashboard` and `hook`."""

import gc
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlencode

import click
from click.core import ParameterSource

from reflexion import hook
from reflexion.cli import options
from reflexion.relay import DEFAULT_CLIENT
from reflexion.service.base.workspace import Workspace

port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1. Default: a free one."
)
no_open_option = click.option("--no-open", is_flag=True, help="Print the URL, but open no browser.")


@click.command(context_settings={"show_default": True})
@click.option(
    "--cwd",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The folder to work in, whose project is served. Default: this one.",
)
@click.option("--http", is_flag=True, help="Serve Streamable HTTP at /mcp, to holders of a token.")
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", default=8765, type=click.IntRange(0, 65535), help="0 takes a free one.")
@click.option(
    "--allow-host",
    multiple=True,
    metavar="NAME",
    envvar="REFLEXION_ALLOW_HOST",
    show_envvar=True,
    help="A name by which callers reach this server. Repeat it, or separate names by commas.",
)
@click.option(
    "--rate-limit",
    "requests_per_minute",
    default=30_000,
    type=click.IntRange(1),
    envvar="REFLEXION_RATE_LIMIT",
    show_envvar=True,
    help="Requests a minute, for each token.",
)
@click.option(
    "--max-request-mb",
    "request_mb",
    default=32,
    type=click.IntRange(1),
    envvar="REFLEXION_MAX_REQUEST_MB",
    show_envvar=True,
    help="The largest request.",
)
def serve(
    cwd: Path | None, http: bool, host: str, port: int, allow_host: tuple[str, ...], **limits: int
) -> None:
    """Run the MCP server, on stdio or over HTTP."""
    if not http:
        _refuse_http_options(click.get_current_context())
        from reflexion.mcp import stdio

        _collect_from_now_on()
        stdio.serve(Workspace(cwd=cwd))

    if cwd:
        raise click.UsageError("Over HTTP there is no folder. Leave --cwd out.")
    from reflexion.mcp.http import app, auth

    _collect_from_now_on()
    policy = app.Policy(hosts=auth.public_names(allow_host, listening_on=host), **limits)
    with closing(Workspace()) as workspace:
        app.serve(workspace, policy, host=host, port=port)


@click.command()
@port_option
@no_open_option
@options.project
def dashboard(port: int, no_open: bool, project: str | None) -> None:
    """See what your agents have learned, and correct it, in a browser."""
    options.treat_termination_as_interrupt()
    with suppress(KeyboardInterrupt):
        show_dashboard(options.open_workspace(), port, no_open=no_open, project=project)


def show_dashboard(
    workspace: Workspace,
    port: int,
    *,
    no_open: bool,
    project: str | None = None,
    is_sample: bool = False,
) -> None:
    from reflexion.dashboard.app import Dashboard, open_in_browser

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


# A wrong call would exit 2, which tells a client to block the agent.
@click.command("hook", context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
@click.option(
    "--client", is_flag=False, flag_value="", default=DEFAULT_CLIENT, help="Whose JSON it is."
)
def hook_command(client: str) -> None:
    """Answer a client's hook, whose JSON is on stdin.

    It always exits 0, within 2 s. `reflexion doctor` shows the last thing that went wrong.
    """
    hook.main(["--client", client])


def _collect_from_now_on() -> None:
    """What the imports made lives as long as the process, so collecting among it is wasted."""
    gc.freeze()
    gc.enable()


def _refuse_http_options(context: click.Context) -> None:
    for option in context.command.params:
        is_given = context.get_parameter_source(str(option.name)) is ParameterSource.COMMANDLINE
        if is_given and option.name != "cwd":
            raise click.UsageError(f"{option.opts[0]} is for HTTP. Add --http.")
