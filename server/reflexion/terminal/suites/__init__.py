"""Reads a file of tests, in any common language, so that two versions of it can be compared."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from reflexion.terminal.suites.code import Code, code_of
from reflexion.terminal.suites.lines import SPACE, Line, lines_of, statements_of
from reflexion.terminal.worktree import names
from reflexion.text.regex import regex

SETUP = ""
"""Stands for the name of whatever runs without being called, such as `beforeEach`."""
DEEPEST = 12

Scope = tuple[Code, ...]

_TITLED = regex(
    r"(?:[xf]?(?:it|test|specify|scenario)|Deno \. test|@ test|TEST_CASE)"
    r"(?: \. (?!describe|each|before|after)\w++){0,3}(?: \. each .*? (?=\( «))? ?(?:\( )?(«\S*+)"
    r"|TEST(?:_[FP])? \( \w++ , (\w++)"
)
_FUNCTION = regex(
    r"(?:[@\w]++ ){0,6}?(?:def|fn|func|fun|function|void|Task) (?:\( [\w *]++\) )?(`[^`]++`|\w++)"
)
_MARKED_AS_TEST = regex(r"(?i)[@[:] (?:\w*test(?:case|method)?|fact|theory|case)\b")
_DECLARATION = regex(
    r"func \( (?:\w++ )?(?:\* )?(\w++) \)|(?:let|subject) (?:! )?\( «?: ?(\w++)"
    r"|impl .{0,200}?\b(\w++) \{"
    r"|(?:\w++ ){0,3}?(?:def|fn|func|fun|function|class|struct|type|const|val) (\w++)"
    r"|(?:[\w<>\[\]?$] ?){0,80}?\b(\w++) (?:: )?= (?![=>])"
    r"|(?:public|private|protected|static) [^(=]{0,200}?\b(\w++) \("
)
_RUNS_BY_ITSELF = regex(
    r"(?i)(?:async)?(?:set_?up|tear_?down|before|after)\w*+|init|TestMain|pytestmark|load_tests"
    r"|__test__|collect_ignore\w*+|pytest_(?:runtest|collection|ignore|generate|pyfunc|session)\w*+"
)
_MARKED_AS_SETUP = regex(r"autouse|[@[] (?:Before|After|SetUp|TearDown|TestInitialize)")
_IMPORT = regex(
    r"(?:import|from|use|using|require\w*+|package|# include) |const [\w {},:]++= require \("
    r"|sys \. path \. |«use\S*+$"
)
_MODULE = regex(r"^from (.*?) import |^import ([\w .]*?) as |(?:from|require \() («\S*+)")
_OPENS_A_GROUP = regex(r"(?:[{:]|\bdo(?: \| .{1,100} \|)?)$|^(?:class|module) ")


@dataclass(frozen=True, eq=False)
class Test:
    name: str
    scope: Scope
    """The first line of each class or `describe` around it."""
    code: Code
    text: str
    """As it is written, with the first line of its groups."""
    suite: "Suite" = field(repr=False)

    @property
    def heading(self) -> Code:
        return Code.joined(self.scope)

    def uses(self) -> set[str]:
        """Every name in it, in its setup, and in the helpers and tables that those name."""
        found = {SETUP, *re.findall(r"\w+", " ".join(self.heading.tokens + self.code.tokens))}
        waiting = list(found)
        while waiting:
            words = re.findall(r"\w+", " ".join(self.definition(waiting.pop()).tokens))
            waiting += (new := set(words) - found)
            found |= new
        return found

    def definition(self, name: str) -> Code:
        """What its file defines under the name. Of setup, only that of its own groups counts."""
        found = self.suite.definitions.get(name, [])
        in_force = (e for scope, e in found if name or scope == self.scope[: len(scope)])
        return Code.joined(in_force)


class Suite:
    """A file's tests, and the rest of its code by the name that each statement defines."""

    def __init__(self, path: str, source: str) -> None:
        self.path = path
        self.tests: list[Test] = []
        self.definitions = defaultdict[str, list[tuple[Scope, Code]]](list)
        self.imports: dict[str, str] = {}
        """The module that each name comes from, where the import says."""
        self._read(lines_of(path, source), (), "")
        if path.endswith(".py"):  # A later function replaces one of the same name.
            self.tests = list({(each.scope, each.name): each for each in self.tests}.values())

    def _read(self, lines: Sequence[Line], scope: Scope, heading: str) -> None:
        for marks, body in statements_of(lines):
            whole = [*marks, *body]
            if name := self._test_name(marks, body):
                text = "\n".join([heading, *(line.source for line in whole)])
                code = code_of(whole, self.path).without(name)
                title = name.strip("«»` ").replace(SPACE, " ")
                self.tests.append(Test(title, scope, code, text, self))
            elif len(scope) < DEEPEST and any(self._tests_within(body[1:])):
                start = next((n for n, e in enumerate(body) if _OPENS_A_GROUP.search(e.text)), 0)
                opening = [*marks, *body[: start + 1]]
                written = "\n".join([heading, *(line.source for line in opening)])
                self._read(body[start + 1 :], (*scope, code_of(opening, self.path)), written)
            elif scope or not has_inline_tests(self.path):
                self._define(marks, body, scope)

    def _tests_within(self, lines: Sequence[Line]) -> Iterator[str | None]:
        for at in range(len(lines)):
            yield self._test_name(lines[max(0, at - 3) : at], lines[at : at + 3])
            yield "each" if re.match(r"(?:it|test) \. each ", lines[at].text) else None

    def _test_name(self, marks: Sequence[Line], body: Sequence[Line]) -> str | None:
        text = _joined(body)
        if (titled := _TITLED.match(text)) and not self.path.endswith(".sh"):
            return titled[1] or titled[2]
        if not (function := _FUNCTION.match(text)) or _RUNS_BY_ITSELF.fullmatch(function[1]):
            return None
        above = f"{_joined(marks)} {function[0]}"
        prefixes = ("Test", "Example", "Fuzz") if self.path.endswith(".go") else ("test",)
        is_named = function[1].startswith(prefixes) and not self.path.endswith(".rs")
        is_test = (is_named or _MARKED_AS_TEST.search(above)) and "fixture" not in _joined(marks)
        return function[1] if is_test else None

    def _define(self, marks: Sequence[Line], body: Sequence[Line], scope: Scope) -> None:
        text = _joined(body)
        if _IMPORT.match(text):
            if module := _MODULE.search(text):
                origin = "".join(filter(None, module.groups())).replace("node:", "")
                words = set(re.findall(r"\w+", text.replace(module[0], "")))
                self.imports |= dict.fromkeys(words - {"const", "import", "as", "type"}, origin)
        elif re.search(r"\w", text) and text not in ("end", "pass"):
            declared = _DECLARATION.match(text[:300])
            name = "".join(filter(None, declared.groups())) if declared else SETUP
            if _RUNS_BY_ITSELF.fullmatch(name) or _MARKED_AS_SETUP.search(_joined(marks)):
                name = SETUP
            self.definitions[name].append((scope, code_of([*marks, *body], self.path)))


def has_inline_tests(path: str) -> bool:
    """Whether the file is the product's code, and may have tests at its end."""
    return path.endswith((".rs", ".zig")) and not names.is_test(path)


def _joined(lines: Sequence[Line]) -> str:
    return " ".join(line.text for line in lines)
