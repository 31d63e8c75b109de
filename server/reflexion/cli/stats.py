"""`reflexion stats`."""

import click
from rich.table import Table

from reflexion.cli import options
from reflexion.cli.output import Screen, bar, columns, counted, emit, plain
from reflexion.service.lessons.waiting import note_on_waiting
from reflexion.service.stats.prometheus import prometheus_text
from reflexion.service.stats.rules import RuleCounts, RuleSaidAgain
from reflexion.service.stats.savings import Savings
from reflexion.service.stats.totals import Period, Stats, StatsRequest, Trend, stats
from reflexion_store.records import RootCause

_FORMS = {"Success": ".0%", "Attempts": ".2f", "Repeats": ".0%"}


@click.command("stats")
@click.option("--since", help="A span such as 7d, 12h or 2w, or a date such as 2026-01-31.")
@click.option(
    "--by",
    type=click.Choice(["day", "week"]),
    help="The trend's step. Default, with --since: day for up to two weeks, else week.",
)
@options.project
@options.scope
@options.as_json
@click.option("--prometheus", is_flag=True, help="Print the figures as Prometheus text.")
def stats_command(as_json: bool, prometheus: bool, **arguments: object) -> None:
    """Show what advice saved and cost, and what agents still get no advice on."""
    if as_json and prometheus:
        raise click.UsageError("Choose --json or --prometheus, not both.")
    figures = stats(options.open_workspace(), StatsRequest.parse(arguments))
    if prometheus:
        # As bytes, since the format is UTF-8 with bare newlines whatever the console's is.
        click.echo(prometheus_text(figures).encode(), nl=False)
    else:
        emit(figures, as_json, _draw)


def _draw(out: Screen, stats: Stats) -> None:
    counts = (stats.total_reflections, stats.total_failures, stats.finished_tasks, stats.rules.kept)
    if not (any(counts) or stats.advice.characters):
        span = "in this span" if stats.trend else "yet"
        out.wrap(f"Nothing is stored for {stats.project or 'any project'} {span}.")
        out.print("`reflexion learn` reads past sessions; `--scope all` counts every project.")
        return
    tokens = stats.tokens
    calls = counted(tokens.calls, "call")
    spent = f"{tokens.input:,} in, {tokens.output:,} out, in {calls}"
    _draw_said_again(out, stats.rules_said_again)
    project, rules = ("Project", stats.project or "all"), ("Rules", _rules(stats.rules))
    out.grid(project, *savings(stats.advice), rules)
    _draw_causes(out, stats)
    out.heading("In the store")
    out.grid(
        ("Failures", _failures(stats)),
        ("Repeat rate", _repeats(stats)),
        ("Reflections", _reflections(stats)),
        ("States", _listed(stats.by_state)),
        ("Success rate", _successes(stats)),
        ("Patterns", _listed(stats.patterns)),
        ("Tokens", spent if tokens.calls else None),
        ("Calls today", f"{tokens.calls_today} of {tokens.daily_calls}" * bool(tokens.calls)),
    )
    if stats.trend:
        _draw_trend(out, stats.trend)
    if stats.by_root_cause.keys() - {RootCause.OTHER}:
        _draw_bars(out, "Root causes", stats.by_root_cause)
    _draw_bars(out, "Roles", stats.by_role)
    if stats.top_lessons:
        out.heading("Top lessons")
        out.grid(*((f"{n}.", lesson) for n, lesson in enumerate(stats.top_lessons, 1)))
    if stats.waiting_causes:
        note = note_on_waiting(stats.waiting_causes, everywhere=not stats.project)
        out.say(f"\n{note}", "bold")


def savings(advice: Savings) -> list[tuple[str, str | None]]:
    saved = advice.commands_saved
    gain = f"about {counted(saved, 'command')}" if saved else "no command yet"
    loss = f"nothing: it took about {counted(-saved, 'command')} more than the first time"
    cost = f"{advice.characters:,} characters of context"
    if advice.briefings:
        cost += f", with {counted(advice.briefings, 'briefing')}"
    return [
        ("Advised", counted(advice.shown, "failure") if advice.shown else "no failure yet"),
        ("Helped", f"{advice.helped:,} of {advice.shown:,}" if advice.shown else None),
        ("Saved", (gain if saved >= 0 else loss) if advice.shown else None),
        ("Cost", cost if advice.characters else None),
    ]


def _rules(rules: RuleCounts) -> str | None:
    held, again = counted(rules.held, "call"), counted(rules.said_again, "time")
    return f"{rules.kept:,} kept, {held} held, said again {again}" * bool(rules.kept or rules.held)


def _draw_said_again(out: Screen, rules: list[RuleSaidAgain]) -> None:
    if not rules:
        return
    out.wrap("Rules that you had to say again", "bold")
    out.grid(*((e.id, f"{e.text} ({counted(e.said_again, 'time')})") for e in rules))
    if unheld := next((each.id for each in rules if not each.before), None):
        cure = f"`reflexion edit {unheld} --before 'git push'`"
        out.wrap(f"To bring one up at the act, give it a command or a path: {cure}.")
    out.line()


def _draw_causes(out: Screen, stats: Stats) -> None:
    if stats.unfixed_causes:
        out.heading("Costliest causes that agents get no advice on")
    for each in stats.unfixed_causes:
        cost = f"{counted(each.commands, 'command')} in {counted(each.sessions, 'session')}"
        place = f" of {each.project}" * (not stats.project)
        out.print(plain(each.cause, "cyan") + plain(f"  {cost}{place}", "dim"), soft_wrap=True)
        why = f"{each.why_no_fix} See `reflexion show {each.failure_id}`."
        out.say(f"  {why}")


def _failures(stats: Stats) -> str:
    kinds = [
        f"{counted(stats.corrections, 'correction')} of an agent" * bool(stats.corrections),
        f"{stats.waiting_failures:,} waiting for a fix" * bool(stats.waiting_failures),
    ]
    among = " and ".join(filter(None, kinds))
    return f"{stats.total_failures:,}" + f", including {among}" * bool(among)


def _reflections(stats: Stats) -> str:
    others, rules = stats.total_reflections - stats.rule_reflections, stats.rule_reflections
    kinds = [
        f"{others:,}, mean confidence {stats.avg_confidence:.2f}" * bool(others),
        f"{rules:,} for your rules" * bool(rules),
    ]
    return ", and ".join(filter(None, kinds))


def _repeats(stats: Stats) -> str | None:
    rate, costly = stats.repeat_rate, stats.costly_repeat_rate
    if not costly:
        return f"{rate:.0%}, all put right at once" if rate else None
    known = f"; {rate:.0%} had a reflection already" * bool(rate)
    return f"{costly:.0%} of failures came back, and were not put right at once{known}"


def _successes(stats: Stats) -> str | None:
    if stats.success_rate is None:
        return None
    rate = f"{stats.success_rate:.0%} of {counted(stats.finished_tasks, 'finished task')}"
    attempts = stats.attempts_per_success
    return f"{rate}, attempts per success {attempts:g}" if attempts else rate


def _draw_trend(out: Screen, trend: Trend) -> None:
    """A column that is all zeros is left out: hooks alone finish no task, and spend no token."""
    rows = {str(each.start): _cells(each) for each in trend.periods}
    if trend.earlier and trend.later:
        rows |= {"Earlier half": _cells(trend.earlier), "Later half": _cells(trend.later)}
    names = [name for name in next(iter(rows.values()), ()) if any(e[name] for e in rows.values())]
    out.heading(f"By {trend.by}")
    table = columns("From", *names)
    for column in table.columns[1:]:
        column.justify = "right"
    for label, cells in rows.items():
        shown = ("-" if cells[n] is None else format(cells[n], _FORMS.get(n, ",")) for n in names)
        table.add_row(label, *shown, style="bold" if label.endswith("half") else None)
    out.print(table)


def _cells(period: Period) -> dict[str, float | None]:
    return {
        "Tasks": period.finished_tasks,
        "Success": period.success_rate,
        "Attempts": period.attempts_per_success,
        "Failures": period.failures,
        "Helped": period.helped,
        "Repeats": period.repeat_rate,
        "Lessons": period.reflections,
        "Tokens": period.input_tokens + period.output_tokens,
    }


def _draw_bars(out: Screen, title: str, counts: dict[str, int]) -> None:
    if not counts:
        return
    out.heading(title)
    table = Table.grid(padding=(0, 2))
    for justify in ("left", "left", "right", "right"):
        table.add_column(justify=justify)
    total, most = sum(counts.values()), max(counts.values())
    for name, count in counts.items():
        table.add_row(plain(name), bar(out, count / most), f"{count:,}", f"{count / total:.0%}")
    out.print(table)


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
