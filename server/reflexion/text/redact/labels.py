"""Finds the values that stand after a secret's name, in code, configuration, commands and prose."""

import re
from collections.abc import Iterator

from reflexion.text.redact.names import CLUE, Label, is_label, kind_of
from reflexion.text.redact.nearby import nearby
from reflexion.text.redact.values import LONGEST, Kind, Span, is_code, is_secret

_Q = r"""(?:\\{0,3}["'`]|&quot;)"""
_BREAK = r"[ \t]{0,9}\r?\n[-+]?[ \t]{0,40}+"
_TYPE = r"[A-Za-z_&*][\w.&*'\[\]<>|?, ]{0,50}?"
_SIGN = r":=|=>|\?=|\|\|=|<-|:-(?=\w)|=(?!=)|:(?![:?])|%3[Dd]"
_NAME = re.compile(r"[A-Za-z0-9_.-]{0,80}+")
_WORD_BEFORE = re.compile(r" ([A-Za-z]{2,12}+)")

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
_BRIDGE = re.compile("|".join(f"(?P<{name}>{form})" for name, form in _FORMS.items()))
_VALUE = re.compile(
    rf"(?:[bru@LN]|[bB][rR])?(?P<quote>\"\"\"|\'\'\'|{_Q})"
    rf"(?P<quoted>(?:\\.|[^\\\n]){{0,{LONGEST}}}?)(?P=quote)"
    rf"""|["']?(?P<bare>[^\s"'`]{{1,{LONGEST}}}+)"""
)
# Names on end are no value, and reading each one's would take minutes for a long line of them.
_CROWD = re.compile(rf"""(?>[^\s"'`]{{0,8}}?(?:{CLUE.pattern})){{6}}""")
_REST = re.compile(r"""[^\s"'`]*+""")
_NEXT_FIELD = re.compile(r"[&;,][A-Za-z_][\w.-]{1,30}+=|;[A-Z][a-z]++$|\\[nr]|</|\]\]>|&quot;|%26")
_LINE_END = re.compile(r"[ \t]{0,60}+(?:[\r\n#]|\Z)")
_OF_OPTIONS = ("flag", "option", "argument", "instead", "requires", "and", "with", "without")
_INDENT = re.compile(r"(?:[ \t>+-]|E )*+")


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
                spans, searched[kind] = nearby(label)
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
    """Without the next field, and without what closes the code or the sentence around it."""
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
