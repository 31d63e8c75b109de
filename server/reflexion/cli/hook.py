"""`reflexion hook`."""

import atexit
import gc
import json
import os
import sys
from contextlib import suppress

import click

from reflexion.hooks.command import answer
from reflexion.hooks.guard import guarded


# A wrong call would exit 2, which tells a client to block the agent.
@click.command(context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
def hook() -> None:
    """Answer a client's hook, whose JSON is on stdin.

    It always exits 0, within 2 s. `reflexion doctor` shows the last thing that went wrong.
    """
    atexit.register(gc.freeze)  # The agent should not wait while our garbage is collected.
    output = guarded(lambda deadline: answer(sys.stdin.buffer, deadline))
    if output is None:
        os._exit(0)  # An orderly exit would wait for whatever is stuck.
    if output:
        with suppress(OSError):
            click.echo(json.dumps(output))
