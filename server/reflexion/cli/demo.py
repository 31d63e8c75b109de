"""`reflexion demo`: the whole loop, through a real server, on a program that really fails."""

import os
import re
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from reflexion.cli.options import treat_termination_as_interrupt
from reflexion.cli.output import Screen, plain
from reflexion.cli.query import draw_recalled
from reflexion.cli.reflect import draw_generated
from reflexion.cli.serve import no_open_option, port_option, show_dashboard
from reflexion.cli.stats import savings
from reflexion.service.advice.recall import Recalled
from reflexion.service.lessons.generate import Generated
from reflexion.service.runs.execute import command_line
from reflexion.service.stats.savings import Savings
from reflexion_store import ReflexionError

if TYPE_CHECKING:
    from mcp import Client

INVOICE = """\
import json

order = json.loads('{"item": "tea", "price": "4.50"}')
print("Total:", 2.0 + order["price"])
"""
FIXED_INVOICE = INVOICE.replace('order["price"]', 'float(order["price"])')
SHIPPING = """\
import csv

weight = 0.0
for parcel in csv.DictReader(["to,kg", "Oslo,1.2"]):
    weight = weight + parcel["kg"]
"""
RELEASE = """\
import sys

if "--channel=beta" not in sys.argv:
    sys.exit("error: choose a channel with --channel")
print("Released.")
"""
NOT_RECALLED = "The {} was not recalled. `reflexion doctor` checks the set-up."
UNRELATED = "RuntimeError: CUDA driver version is insufficient for CUDA runtime version"
PREPARED_ANALYSIS = {
    "whyItFailed": "The price arrives in JSON as the string '4.50', and was added to a float.",
    "rootCause": "type_mismatch",
    "lesson": "Numbers read from JSON, CSV or forms can be strings: convert them where they enter.",
    "nextTimeApproach": "Wrap the field in float() or Decimal() before any arithmetic.",
    "confidence": 0.9,
}
PREPARED_FOR_RELEASE = {
    "whyItFailed": "release.py has no default channel, and its error does not list the valid ones.",
    "rootCause": "missing_context",
    "lesson": "Releases here go to the beta channel: run release.py with `--channel=beta`.",
    "confidence": 0.9,
}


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
    from reflexion.dashboard.sample import sample_workspace

    treat_termination_as_interrupt()
    with suppress(KeyboardInterrupt), sample_workspace(folder) as workspace:
        show_dashboard(workspace, port, no_open=no_open, is_sample=True)


def demo_settings(folder: Path) -> dict[str, Any]:
    """Settings under which nothing touches the user's own store."""
    return {
        "db": str(folder.parent / "demo.db"),
        "project": "demo",
        "terminal": True,
        "enabled": True,
    }


def show_tour(folder: Path) -> None:
    import anyio

    folder.mkdir()
    try:
        anyio.run(_with_server, Screen(), folder)
    except* ReflexionError as group:
        while isinstance(error := group.exceptions[0], ExceptionGroup):
            group = error
        raise error from None


async def _with_server(out: Screen, folder: Path) -> None:
    from mcp import Client, StdioServerParameters

    settings = {
        f"REFLEXION_{key.upper()}": str(value) for key, value in demo_settings(folder).items()
    }
    server = StdioServerParameters(
        command=sys.executable,
        args=["-m", "reflexion", "serve"],
        env=os.environ | settings,
        cwd=folder,
    )
    out.print("Starting `reflexion serve` over stdio, on a throwaway store.")
    for conversation in (_Tour.first, _Tour.second, _Tour.third):
        async with Client(server) as client:
            await conversation(_Tour(out, client, folder))


class _Tour:
    """Three conversations, each with a server of its own."""

    def __init__(self, out: Screen, client: "Client", folder: Path) -> None:
        self.out, self.client, self.folder = out, client, folder

    async def first(self) -> None:
        out = self.out
        out.heading("1. A program fails")
        failed = await self.execute("invoice.py", INVOICE)

        out.heading("2. The failure is reflected on")
        about = {"failureId": failed["failureId"], "task": "Print an order's total"}
        await self.reflect(PREPARED_ANALYSIS, code=INVOICE, **about)

        out.heading("3. The fix is checked against a real run")
        fixed = await self.execute("invoice.py", FIXED_INVOICE)
        out.wrap(" ".join(fixed["notes"]), "green")

        out.heading("4. Another program fails in a similar way, and the lesson comes back")
        similar = await self.execute("shipping.py", SHIPPING)
        recalled = await self.recall(similar["stderr"])
        if not recalled.matches:
            raise ReflexionError(NOT_RECALLED.format("lesson"))

        out.heading("5. An unrelated failure gets no advice")
        out.wrap(UNRELATED, "red")
        await self.recall(UNRELATED)

        out.heading("6. A command fails, and is run another way")
        await self.execute("release.py", RELEASE)
        await self.execute("release.py", RELEASE, "--again")
        found = await self.execute("release.py", RELEASE, "--channel=beta")
        out.wrap(" ".join(found["notes"]), "green")

    async def second(self) -> None:
        out = self.out
        out.heading("7. In a later conversation it fails again, and is put right at once")
        fixes = (await self.execute("release.py", RELEASE))["fixes"]
        if not fixes:
            raise ReflexionError(NOT_RECALLED.format("fix"))
        out.wrap(fixes[0]["text"], "bold")
        await self.execute("release.py", RELEASE, "--channel=beta")

        out.heading("8. That mistake came back, so a model is shown what happened")
        waiting = await self.call("reflexion_generate", next=True)
        for episode in re.findall(r"(?s)<episode .*?>\n(.*?)</episode>", waiting["prompt"]):
            self.show(episode.replace(command_line(sys.executable), "python"), "dim")
        await self.reflect(PREPARED_FOR_RELEASE, failureId=waiting["failureId"])

    async def third(self) -> None:
        out = self.out
        out.heading("9. The next conversation is told the lesson")
        failed = await self.execute("release.py", RELEASE)
        for advice in failed["lessons"] or [each["text"] for each in failed["fixes"]]:
            out.wrap(advice, "bold")
        await self.execute("release.py", RELEASE, "--channel=beta")

        out.heading("10. What that did for you, as `reflexion stats` says it")
        figures = (await self.call("reflexion_stats"))["advice"]
        out.grid(*savings(Savings.model_validate(figures)))
        out.print("\nTo give Claude Code this memory, run: reflexion install claude-code")

    async def execute(self, name: str, source: str, *options: str) -> dict[str, Any]:
        (self.folder / name).write_text(source)
        result = await self.call(
            "terminal_exec", command=command_line(sys.executable, name, *options)
        )
        self.out.print(" ".join(["$ python", name, *options]))
        self.show((result["stdout"] + result["stderr"]).rstrip(), "red" * result["failed"])
        return result

    def show(self, text: str, style: str) -> None:
        text = text.replace(f"{self.folder}{os.sep}", "")
        self.out.indent(plain(text, style))

    async def reflect(self, prepared: Mapping[str, object], **arguments: object) -> None:
        """A model that is set up writes the analysis. Without one, the prepared one is sent."""
        generated = Generated.model_validate(await self.call("reflexion_generate", **arguments))
        if generated.prompt:
            label = "This analysis was prepared for the demo; in real use, your agent writes it."
            self.out.wrap(label, "italic")
            answer = await self.call("reflexion_generate", analysis=prepared, **arguments)
            generated = Generated.model_validate(answer)
        elif generated.reflection:
            self.out.wrap(f"Written by {generated.reflection.model}.", "italic")
        draw_generated(self.out, generated)

    async def recall(self, error: str) -> Recalled:
        recalled = Recalled.model_validate(await self.call("reflexion_query", query=error))
        draw_recalled(self.out, recalled)
        return recalled

    async def call(self, tool: str, **arguments: object) -> dict[str, Any]:
        result = await self.client.call_tool(tool, arguments)
        if result.is_error:
            raise ReflexionError(
                " ".join(part.text for part in result.content if part.type == "text")
            )
        return dict(result.structured_content)
