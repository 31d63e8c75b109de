"""What programs can be written against, as one fact a line, so that two releases compare."""

import inspect
import json

import click

from reflexion import Reflexion, api
from reflexion.cli import main
from reflexion.mcp.tools import TOOLS
from reflexion.service.base.settings import Settings

REQUIRED = " is required"
"""Ends the one kind of fact that breaks a program by appearing, and not by disappearing."""


def surfaces():
    found = {"tools": _tools(), "cli": _cli()}
    return {name: list(dict.fromkeys(facts)) for name, facts in found.items()}


def breaks(released, current):
    """The facts that no longer hold, and what is newly required of something that existed."""
    gone = [f"gone: {fact}" for fact in released if fact not in current and REQUIRED not in fact]
    demanded = [
        f"new: {fact}"
        for fact in current
        if fact.endswith(REQUIRED)
        and fact not in released
        and any(old.startswith(f"{_owner(fact)} ") for old in released)
    ]
    return gone + demanded


def methods():
    members = vars(Reflexion).items()
    return {name: each for name, each in members if callable(each) and not name.startswith("_")}


def request_of(method):
    """The model that a method's keywords are parsed into."""
    names = inspect.unwrap(method).__code__.co_names
    if "_healer" in names:
        return api.HealRequest
    called = (getattr(api, name, None) or getattr(api.recall, name, None) for name in names)
    requests = (each.__annotations__.get("request") for each in filter(inspect.isfunction, called))
    return next(filter(None, requests), None)


def _owner(fact):
    return fact.removesuffix(REQUIRED).rpartition(" ")[0]


def _tools():
    for tool in TOOLS:
        yield from _schema(f"{tool.name} takes", tool.definition.input_schema, is_input=True)
        yield from _schema(f"{tool.name} returns", tool.definition.output_schema)


def _schema(path, schema, *, is_input=False):
    for branch in schema.get("anyOf", ()):
        yield from _schema(path, branch, is_input=is_input)
    if "enum" in schema:
        yield from (f"{path} = {value}" for value in schema["enum"])
    elif "items" in schema:
        yield from _schema(f"{path}[]", schema["items"], is_input=is_input)
    elif "type" in schema and "properties" not in schema:
        yield f"{path} : {schema['type']}"
    if "default" in schema:
        yield f"{path} defaults to {json.dumps(schema['default'])}"
    for name, member in schema.get("properties", {}).items():
        yield from _schema(f"{path} {name}", member, is_input=is_input)
        if is_input and name in schema.get("required", ()):
            yield f"{path} {name}{REQUIRED}"


def _cli():
    yield from _command("reflexion", main)
    yield from (f"setting {key}" for key in Settings.model_fields)


def _command(path, command):
    yield f"{path} exists"
    for position, each in enumerate(command.params, 1):
        is_option = isinstance(each, click.Option)
        for name in [*each.opts, *each.secondary_opts] if is_option else [f"#{position}"]:
            choices = getattr(each.type, "choices", ())
            yield from (f"{path} {name} = {choice}" for choice in choices)
            if not choices:
                yield f"{path} {name} : {'flag' if is_option and each.is_flag else each.type.name}"
            if each.envvar:
                yield f"{path} {name} reads {each.envvar}"
            if each.required:
                yield f"{path} {name}{REQUIRED}"
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from _command(f"{path} {name}", command.get_command(context, name))
