"""Finds the value of a secret's name, in code, configuration, commands and prose.

It stands right after the name, or else near it: a default, or a literal that nothing explains.
"""

import re
from collections.abc import Iterator

from reflexion.text.redact.names import CLUE, Label, is_label, kind_of
from reflexion.text.redact.values import (
    HEX,
    LONGEST,
    Kind,
    Span,
    is_adorned,
    is_code,
    is_random,
    is_secret,
    pieces,
    vocabulary,
)
from reflexion.text.regex import regex

_Q = r"""(?:\\{0,3}["'`]|&quot;)"""
_BREAK = r"[ \t]{0,9}\r?\n[-+]?[ \t]{0,40}+"
_TYPE = r"[A-Za-z_&*][\w.&*'\[\]<>|?, ]{0,50}?"
_SIGN = r":=|=>|\?=|\|\|=|<-|:-(?=\w)|=(?!=)|:(?![:?])|%3[Dd]"
_NAME = regex(r"[A-Za-z0-9_.-]{0,80}+")
_WORD_BEFORE = regex(r" ([A-Za-z]{2,12}+)")

# What may stand between a name and its value. Which form it is says how much the value must show.
_FORMS = {
    # `name: X` and then `value:`, a Terraform variable's default, or `--name X --value`
    "paired": rf"{_Q}?(?:</\w{{1,20}}>)?[\s,;+]{{1,80}}+{_Q}?(?:Parameter)?[Vv]alue{_Q}? ?[:=] ?"
    r"|</(?:name|key)>\s{0,40}+<(?:value|string)>"
    r'|" \{[^{}]{0,200}?\bdefault {1,40}+= | --(?:value|body|secret-string)[ =]',
    "typed": rf"(?:\??: ?{_TYPE}| (?:string|\[\]byte|As String|\{{ get;[ \w;]{{0,20}}\}})"
    rf"""|\[\d{{0,4}}\]) {{0,40}}+= {{0,9}}+(?={_Q}|\w{{1,30}}+[("'])""",
    "compared": rf"{_Q}?\]? ?[=!]==? ?(?={_Q})",
    "block": rf": [|>][-+]?{_BREAK}",
    "assigned": rf"{_Q}?\]?[ \t]{{0,60}}+(?P<sign>{_SIGN})[ \t]{{0,60}}+"
    rf"(?:(?P<below>\(?{_BREAK})|(?<==)\{{(?={_Q}))?(?:string\(\d{{1,3}}\) )?",
    "fallback": rf"""(?:{_Q}?[\])])? ?(?:\|\||\?\?|\?:|or(?= ["'])) ?(?={_Q})""",
    "tagged": rf'{_Q}?(?: \w{{1,20}}+="[^"\n]{{0,200}}+"){{0,2}}>'
    rf"(?:<!\[CDATA\[|(?=[^<\s]{{1,{LONGEST}}}+</))",
    # The next argument, item or cell
    "listed": rf"{_Q},\s{{0,40}}+(?:default ?[=:] ?)?(?=b?{_Q})|[({{](?={_Q})|{_BREAK}- | ++\| ++",
    "spaced": rf"{_Q}?[ \t]{{1,60}}+(?:(?:is|was|to|provided|given|used|\d):? )?",
}
_BRIDGE = regex("|".join(f"(?P<{name}>{form})" for name, form in _FORMS.items()))
_VALUE = regex(
    rf"(?:[bru@LN]|[bB][rR])?(?P<quote>\"\"\"|\'\'\'|{_Q})"
    rf"(?P<quoted>(?:\\.|[^\\\n]){{0,{LONGEST}}}?)(?P=quote)"
    rf"""|["']?(?P<bare>[^\s"'`]{{1,{LONGEST}}}+)"""
)
# Names on end are no value, and reading each one's would take minutes for a long line of them.
_CROWD = regex(rf"""(?>[^\s"'`]{{0,8}}?(?:{CLUE.pattern})){{6}}""")
_REST = regex(r"""[^\s"'`]*+""")
_NEXT_FIELD = regex(r"[&;,][A-Za-z_][\w.-]{1,30}+=|;[A-Z][a-z]++$|\\[nr]|</|\]\]>|&quot;|%26")
_LINE_END = regex(r"[ \t]{0,60}+(?:[\r\n#]|\Z)")
_OF_OPTIONS = ("flag", "option", "argument", "instead", "requires", "and", "with", "without")
_INDENT = regex(r"(?:[ \t>+-]|E )*+")

NEAR = 120
"""How far from a name a value may start."""

_DEFINITION = regex(
    r"""["']?\]?(?:: ?[\w\[\]]{1,40}+)? {0,40}+(?::?=>?|:) {0,9}+[\w\[&${]|["']\)"""
)
_LITERAL = regex(
    r"""(?P<lead>(?:\|\||\?\?|\?:|\belse|\bdefault ?[=:(]?) ?|\) or |)"""
    r"""(?P<quote>["'])(?P<text>[^"']*+)(?P=quote)"""
)
_OTHER_FIELD = regex(r"""[=:] ?$|\[$""")
_ITEMS = regex(r"""["']? ?[:=] ?[\[({]?(?:\r?\n[-+]?[ \t][^\n]{0,200}+){1,4}""")
_LONG_WORD = regex(r"(?<![\w/+.-])[\w+/-]{16,}+={0,2}+(?![\w/+-]|\.\w)")
_COMPARED = regex(r"""["']([\w+/=-]{16,}+)["'] [=!]==? $""")
_OWN_NAME = regex("Key|Token|Secret|Password|Test")
_CHOSEN = regex(r"""(?<=[\s'"])[^\s'"<>=/,;:]{8,64}+(?![^\s'",;])""")
_WITH_NUMBER = regex(r"[A-Za-z]{5,}+[\W_]?\d{2,4}\W*+|.{0,64}[A-Za-z\d][!@#$%^*].{0,64}")
# A random value that one of these names is no secret, whatever else its line speaks of.
_PUBLIC = vocabulary(
    """id ids uuid guid commit sha hash digest checksum integrity fingerprint etag revision rev ref
    trace request req session version serial nonce name user username account tenant container pod
    job run build at in on h ssh public pubkey pk kid thumbprint host database"""
)


def labelled(text: str, lowered: str) -> Iterator[Span]:
    position, searched = 0, dict.fromkeys(Kind, 0)
    while clue := CLUE.search(lowered, position):
        at = clue.start()
        behind = text[max(position, at - 80) : at][::-1]
        start, end = at - _length(_NAME.match(behind)), at + _length(_NAME.match(text, at))
        position, name = end, text[start:end]
        if not is_label(name) or _CROWD.match(lowered, end):
            continue
        word = _WORD_BEFORE.match(behind, at - start)
        kind = kind_of(name, word[1][::-1] if word else "")
        if kind is not Kind.NONE:
            label = Label(text, start, end, name, kind)
            if span := _value_of(label):
                yield span
                position = span[1]
            # A plural may have more values than the first.
            if end >= searched[kind] and (not span or name[-1] in "sS"):
                spans, searched[kind] = _nearby(label)
                yield from spans


def _length(found: re.Match[str] | None) -> int:
    return len(found[0]) if found else 0


def _value_of(label: Label) -> Span | None:
    bridge = _BRIDGE.match(label.text, label.end)
    found = bridge and _VALUE.match(label.text, bridge.end())
    if not bridge or not found:
        return None
    kind = _demanded(label, bridge, is_quoted=bool(found["quote"]))
    if found["quote"]:
        value, (start, end) = found["quoted"], found.span("quoted")
        is_found = is_secret(value, kind)
    else:
        value, start = _trimmed(found["bare"]), found.start("bare")
        end = start + len(value)
        if kind is Kind.PASSWORD and not _is_literal(label, bridge, value, end):
            kind = Kind.TOKEN
        whole = found["bare"].partition("</")[0]
        is_found = is_secret(value, kind) and not (is_code(value) or is_code(whole))
        if is_found and len(value) > LONGEST - 5:
            end += _length(_REST.match(label.text, end))
    return (start, end) if is_found and not label.points_to(value) else None


def _demanded(label: Label, bridge: re.Match[str], *, is_quoted: bool) -> Kind:
    """The label's kind, or a lower one where the syntax leaves open that a value follows."""
    form, name = bridge.lastgroup, label.name
    if form == "assigned" and bridge["below"] and not is_quoted:
        return Kind.KEY
    if name == "PASS" and bridge["sign"] != "=":
        return Kind.NONE
    if name == "--secret":  # Most programs mean a secret's name by it.
        return Kind.TOKEN
    if form not in ("compared", "listed", "spaced"):
        return label.kind
    if form == "spaced" and is_quoted and name == "PASSWORD":  # As in SQL.
        return label.kind
    is_option = name.startswith("-")
    if is_option and (label.is_password or (is_quoted and form == "spaced")):
        return label.kind
    is_chosen = label.is_password or (label.kind is Kind.PASSWORD and not name.isalpha())
    is_chosen = is_chosen or label.before.endswith("enable ")
    return min(label.kind, Kind.TOKEN) if is_option or is_chosen else Kind.KEY


def _trimmed(bare: str) -> str:
    """A value without the next field, or what closes the code or the sentence around it."""
    if field := _NEXT_FIELD.search(bare):
        bare = bare[: field.start()]
    if bare.endswith("..."):
        return bare
    return bare.rstrip("\\,;.:)]}>")


def _is_literal(label: Label, bridge: re.Match[str], value: str, end: int) -> bool:
    """Whether words without quotes are text, as in a shell or in YAML, and so no variable."""
    if bridge.lastgroup == "spaced":  # An option's value, unless this is prose or its help.
        is_last = _LINE_END.match(label.text, end) or label.text.startswith(" -", end)
        return bool(is_last) and value.islower() and value not in _OF_OPTIONS
    if bridge.lastgroup != "assigned":
        return True
    before = label.before
    if bridge[0] == "=" and not (label.name.islower() and "_" in value):
        is_argument = label.text[end : end + 1] in (",", ")") or before.endswith(("(", ", "))
        return not is_argument
    is_alone = _INDENT.fullmatch(before) and _LINE_END.match(label.text, end)
    is_yaml = bridge["sign"] == ":" and value.islower() and "_" not in value
    return bool(is_alone and (is_yaml or value.isdigit() or "-" in value))


def _nearby(label: Label) -> tuple[list[Span], int]:
    """The secrets near a name, and up to where the next name need not be searched from."""
    text, start = label.text, label.end
    line = text[start : start + NEAR + LONGEST].partition("\n")[0]
    spans = [*_defaults(label, line)] if _DEFINITION.match(line) else []
    if len(line) < 6 and label.name.lower().rstrip("s") not in ("auth", "key", "jwt"):
        items = _ITEMS.match(text, start)
        line = items[0] if items else line
    if len(line) > 8:
        spans += _random_words(label, line)
    if len(line) > 8 and label.is_password:
        spans += _chosen_words(line)
    spans = [(start + first, start + last) for first, last in spans]
    if text[label.start - 3 : label.start - 1] in ("==", "!="):
        found = _COMPARED.search(text, max(0, label.start - NEAR), label.start)
        spans += [found.span(1)] if found and is_secret(found[1], Kind.KEY) else []
    return spans, start + (NEAR // 4 if len(line) > NEAR else 0)


def _defaults(label: Label, line: str) -> Iterator[Span]:
    """Literals within the expression that gives the name its value."""
    for literal in _LITERAL.finditer(line, line[0] in "\"'", NEAR + 80):
        value, before = literal["text"], line[: literal.start("quote")].removeprefix('")')
        is_inside = before.count("(") > before.count(")") or before == " { "
        if literal["lead"] or (is_inside and not _OTHER_FIELD.search(before[-2:])):
            kind = label.kind if literal["lead"] else min(label.kind, Kind.TOKEN)
            is_path = "/" in value and not is_random(value)
            if is_secret(value, kind) and not (is_path or label.points_to(value)):
                yield literal.span("text")


def _random_words(label: Label, line: str) -> Iterator[Span]:
    for found in _LONG_WORD.finditer(line):
        word, before = found[0], line[: found.start()]
        if len(before) > NEAR * 2:
            return
        if HEX.fullmatch(word):  # Forty digits are a commit, unless they are a literal.
            is_literal = before.endswith(('"', "'")) and len(word) >= 32
            is_odd = label.kind > Kind.KEY and (is_literal or len(word) == 32)
        else:
            is_mixed = not (word.islower() or word.isupper()) and not HEX.search(word)
            is_odd = is_mixed and max(map(len, re.split(r"[-_/]", word))) >= 14
        is_odd = is_odd and not _OWN_NAME.search(word)
        if is_odd and not _is_explained(before, word) and is_secret(word, Kind.KEY):
            yield found.span()


def _chosen_words(line: str) -> Iterator[Span]:
    """Words with capitals, small letters and digits, as a policy demands of a password."""
    for found in _CHOSEN.finditer(line):
        word, before = found[0], line[: found.start()]
        if len(before) > NEAR:
            return
        if word.islower() or word.isupper() or not is_adorned(word) or _OWN_NAME.search(word):
            continue
        is_odd = (is_random(word) or _WITH_NUMBER.fullmatch(word)) and not is_code(word)
        if is_odd and not _is_explained(before, word) and is_secret(word, Kind.TOKEN):
            yield found.span()


def _is_explained(before: str, word: str) -> bool:
    """Whether the word before it, or a prefix such as `req_`, explains a random-looking word."""
    names = [piece for piece in pieces(before[-30:]) if not piece.isdigit()]
    return not _PUBLIC.isdisjoint([*names[-1:], word.partition("_")[0]])
