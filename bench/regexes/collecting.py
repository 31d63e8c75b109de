"""Every regular expression in the three packages, and how it is applied."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from reflexion.service.base import identity
from reflexion.service.lessons import terms
from reflexion.terminal import weakening
from reflexion.terminal.commands import private
from reflexion.terminal.commands.table import PROGRAMS, SECTIONS
from reflexion.terminal.signals import tools
from reflexion.text import ci, rules, signature
from reflexion.text.redact import shapes

ROOT = Path(__file__).resolve().parents[2]
ANCHORED = ("match", "fullmatch")
FUNCTIONS = (*ANCHORED, "compile", "search", "finditer", "findall", "split", "sub", "subn")
FLAG = re.compile(r"\bre\.([A-Z]+)\b")


class Regex(NamedTuple):
    module: str
    pattern: re.Pattern[Any]
    method: str
    """`match`, `fullmatch`, or `search` for whatever tries every position."""


def every_regex() -> list[Regex]:
    trees = {
        ".".join(file.relative_to(ROOT / top).with_suffix("").parts): ast.parse(file.read_bytes())
        for top in ("server", "prompts", "store")
        for file in sorted((ROOT / top).rglob("*.py"))
    }
    found = list(_in_tables())
    with_tables = {regex.module for regex in found}
    everywhere = _methods_called(*trees.values())
    for module, tree in trees.items():
        # A private name is another pattern in each module.
        own = {name: used for name, used in _methods_called(tree).items() if name[0] == "_"}
        found += _in_source(module, tree, everywhere | own, has_table=module in with_tables)
    return list({regex[1:]: regex for regex in found}.values())


def _in_tables() -> Iterator[Regex]:
    """Those that a loop compiles."""
    formats = [entry for family in tools.FAMILIES for table in family for entry in table]
    for entry in (*formats, tools.MAKE_STOPPED, tools.DIAGNOSTICS):
        conditions = filter(None, (entry.when, entry.unless, entry.needs))
        for pattern in (entry.regex, *(re.compile(each, re.MULTILINE) for each in conditions)):
            yield Regex(type(entry).__module__, pattern, "search")
    for table in (PROGRAMS, terms.TABLE):
        for name in (name for section in SECTIONS for name in table.sections.get(section, ())):
            yield Regex(type(table).__module__, table.pattern(name), "search")
    for shape in (*shapes.SHAPES, *shapes.TOKENS):
        yield Regex(shapes.__name__, re.compile(shape.pattern), "search")
    yield from (
        Regex(identity.__name__, re.compile(e), "fullmatch") for e in identity.AZURE_PATTERNS
    )
    yield Regex(
        weakening.__name__, re.compile(f"{weakening._SKIPS}|{weakening._DESELECTS}"), "search"
    )
    yield from (Regex(ci.__name__, each, "match") for runner in ci._RUNNERS for each in runner)
    yield Regex(private.__name__, re.compile(r"(?m)^|cat "), "search")
    for rule in rules.rules():
        yield Regex(rules.__name__, re.compile(rule.pattern), "search")
    for clue, group in signature.MASKS:
        for pattern in (clue, *(pattern for pattern, _ in group)):
            yield Regex(signature.__name__, pattern, "search")


def _in_source(
    module: str, tree: ast.Module, methods: dict[str, set[str]], *, has_table: bool
) -> Iterator[Regex]:
    assigned = {
        ast.unparse(node.targets[0]): node.value
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign)
    }
    names = {value: name for name, value in assigned.items()}
    for call in ast.walk(tree):
        if not isinstance(call, ast.Call):
            continue
        called = ast.unparse(call.func)
        owner, _, function = ("re.compile" if called == "regex" else called).partition(".")
        if owner != "re" or function not in FUNCTIONS or module == "reflexion.text.regex":
            continue
        scope = vars(import_module(module))
        source = _value(call.args[0], scope) or _sketch(call.args[0], scope, assigned)
        if source is None and has_table:
            continue
        if source is None:
            raise LookupError(f"Cannot read {module}:{call.lineno}. Add it to `_in_tables`.")
        flags = sum({re.RegexFlag[name] for name in FLAG.findall(ast.unparse(call))})
        used = methods.get(names.get(call, "")) if function == "compile" else {function}
        for method in used or ["search"]:
            yield Regex(
                module, re.compile(source, flags), method if method in ANCHORED else "search"
            )


def _methods_called(*trees: ast.Module) -> dict[str, set[str]]:
    """On each name."""
    methods = defaultdict(set)
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            methods[node.value.id].add(node.attr)
    return methods


def _value(node: ast.expr, scope: dict[str, Any]) -> Any:
    """None if it depends on a function's variables."""
    with suppress(NameError):
        return eval(ast.unparse(node), scope)
    return None


def _sketch(node: ast.expr, scope: dict[str, Any], assigned: dict[str, ast.expr]) -> str | None:
    """An f-string, with a word for each part that is only known when it runs."""
    node = assigned.get(ast.unparse(node), node)
    if not isinstance(node, ast.JoinedStr):
        return None
    return "".join(_value(ast.JoinedStr([part]), scope) or "word" for part in node.values)
