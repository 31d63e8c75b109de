"""Finds secrets that are only near their name: a default, or a literal that nothing explains."""

import re
from collections.abc import Iterator

from reflexion.text.redact.names import Label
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

NEAR = 120
"""How far from a name a value may start."""

_DEFINITION = re.compile(
    r"""["']?\]?(?:: ?[\w\[\]]{1,40}+)? {0,40}+(?::?=>?|:) {0,9}+[\w\[&${]|["']\)"""
)
_LITERAL = re.compile(
    r"""(?P<lead>(?:\|\||\?\?|\?:|\belse|\bdefault ?[=:(]?) ?|\) or |)"""
    r"""(?P<quote>["'])(?P<text>[^"']*+)(?P=quote)"""
)
_OTHER_FIELD = re.compile(r"""[=:] ?$|\[$""")
_ITEMS = re.compile(r"""["']? ?[:=] ?[\[({]?(?:\r?\n[-+]?[ \t][^\n]{0,200}+){1,4}""")
_LONG_WORD = re.compile(r"(?<![\w/+.-])[\w+/-]{16,}+={0,2}+(?![\w/+-]|\.\w)")
_COMPARED = re.compile(r"""["']([\w+/=-]{16,}+)["'] [=!]==? $""")
_OWN_NAME = re.compile("Key|Token|Secret|Password|Test")
_CHOSEN = re.compile(r"""(?<=[\s'"])[^\s'"<>=/,;:]{8,64}+(?![^\s'",;])""")
_WITH_NUMBER = re.compile(r"[A-Za-z]{5,}+[\W_]?\d{2,4}\W*+|.{0,64}[A-Za-z\d][!@#$%^*].{0,64}")
# A random value that one of these names is no secret, whatever else its line speaks of.
_PUBLIC = vocabulary(
    """id ids uuid guid commit sha hash digest checksum integrity fingerprint etag revision rev ref
    trace request req session version serial nonce name user username account tenant container pod
    job run build at in on h ssh public pubkey pk kid thumbprint host database"""
)


def nearby(label: Label) -> tuple[list[Span], int]:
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
    """By the last word before it, or by a prefix such as `req_`."""
    names = [piece for piece in pieces(before[-30:]) if not piece.isdigit()]
    return not _PUBLIC.isdisjoint([*names[-1:], word.partition("_")[0]])
