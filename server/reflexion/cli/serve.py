"""`reflexion serve`."""

import click

from reflexion.service.workspace import Workspace


@click.command()
def serve() -> None:
    """Run the MCP server on stdio."""
    from reflexion.mcp import stdio

    stdio.serve(Workspace())
