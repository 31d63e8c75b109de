"""`reflexion serve`."""

import gc
from contextlib import closing
from pathlib import Path

import click
from click.core import ParameterSource

from reflexion.service.workspace import Workspace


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
    default=30_000,
    type=click.IntRange(1),
    envvar="REFLEXION_RATE_LIMIT",
    show_envvar=True,
    help="Requests a minute, for each token.",
)
@click.option(
    "--max-request-mb",
    default=32,
    type=click.IntRange(1),
    envvar="REFLEXION_MAX_REQUEST_MB",
    show_envvar=True,
    help="The largest request.",
)
def serve(
    cwd: Path | None,
    http: bool,
    host: str,
    port: int,
    allow_host: tuple[str, ...],
    rate_limit: int,
    max_request_mb: int,
) -> None:
    """Run the MCP server, on stdio or over HTTP."""
    if not http:
        _refuse_http_options(click.get_current_context())
        # What the imports make lives as long as the process, so collecting among it is wasted.
        gc.disable()
        from reflexion.mcp import stdio

        gc.freeze()
        gc.enable()
        stdio.serve(Workspace(cwd=cwd))

    if cwd:
        raise click.UsageError("Over HTTP there is no folder. Leave --cwd out.")
    from reflexion.mcp.http import serving
    from reflexion.mcp.http.app import Policy
    from reflexion.mcp.http.hosts import public_names

    policy = Policy(
        hosts=public_names(allow_host, listening_on=host),
        requests_per_minute=rate_limit,
        request_mb=max_request_mb,
    )
    with closing(Workspace()) as workspace:
        serving.serve(workspace, policy, host=host, port=port)


def _refuse_http_options(context: click.Context) -> None:
    for option in context.command.params:
        is_given = context.get_parameter_source(str(option.name)) is ParameterSource.COMMANDLINE
        if is_given and option.name != "cwd":
            raise click.UsageError(f"{option.opts[0]} is for HTTP. Add --http.")
