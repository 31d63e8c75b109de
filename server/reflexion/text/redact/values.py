"""Whether a value could be a secret, or is a keyword, a placeholder, a path or other code."""

import re
from enum import IntEnum
from functools import cache
from itertools import product
from operator import add
from string import ascii_letters, ascii_lowercase, digits

from reflexion.text.regex import regex

Span = tuple[int, int]

LONGEST = 500
"""Only this much of a value is read..."""
SAMPLE = 64
"""...and only this much is weighed letter by letter."""


class Kind(IntEnum):
    """What a label says of its value. The more it says, the less the value has to show."""

    NONE = 0  # `token_url`: it is about a secret, and holds none.
    KEY = 1  # `key`: the value has to be random.
    TOKEN = 2  # `token`: it has to be more than words, as `hunter2` is.
    PASSWORD = 3  # `password`: any literal will do.


def vocabulary(words: str) -> frozenset[str]:
    return frozenset(words.split())


PIECE = regex(r"[A-Z]?[a-z]++|[A-Z]+(?![a-z])|\d++")
UUID = regex(r"(?i)[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
HEX = regex(r"(?:0x)?(?:[\da-f]{16,}+|[\dA-F]{16,}+)")

_KEYWORDS = vocabulary(
    """none null nil true false undefined yes no on off str string bytes int integer bool boolean
    number float text any unknown object void never char varchar array list dict required optional
    missing empty unset invalid incorrect wrong expired hidden masked redacted filtered sensitive
    include omit same-origin inherit read write auto always default enabled disabled prompt ask
    stdin env file files value bearer basic changeme change-me change_me todo tbd n/a not await
    new pass pwd passwd password secret token key error failed denied found set nullptr
    hashed encrypted show hide"""
)
_GRAMMAR = vocabulary(
    """a an the is are was be must should not no your you to of for in or and with enter please
    cannot required invalid incorrect wrong too new confirm forgot reset change de la el du"""
)
_PLACEHOLDER = regex(
    r"""\$[{(]|\{\{|\#\{|<%|\{%|\(\(|%\(|\[?REDACTED|<\|
    |(?:\$(?:[A-Z_]++\d{0,2}(?:_[A-Z\d_]*+)?|[A-Z]\d[A-Z_][A-Z\d]?_\w*+|\d|env:\w++)(?:[:/@$].*+)?|%\w++%|%[-\d.]*+[a-z]|@[A-Z_]++@|__\w+__
      |<[^<>]*+>|\[[A-Za-z_ ]*+\]|(?:\{[^{}]*+\}[\W_]?)++|\W*+|[\w$-]{0,16}(?:\.\.\.|…|\*\*\*).*+
      |(?i:[a-z_-]{0,20}x{3}[x_-]*+)|(?:\\u[\da-f]{4})++
      |\{[a-z_.]++(?:![rs])?|\\[nrt]
    )$""",
    re.VERBOSE,
)
_STANDS_IN = vocabulary("your example placeholder dummy fake sample here replace insert redacted")
_NO_LITERAL = regex(
    r"""(?:[a-z][a-z\d+]{1,20}://|arn:|urn:|env:|file:|required\||\^[(\[]|varchar\(|vault:|sha\d{1,3}[:-]|[A-Za-z]:\\).*+
    |(?:~|\.\.?|\$\w++)/.*+|/[a-z_.-]++(?:/[\w.@-]*+)*+|/(?:Users|Library)/.*+
    |[\w./-]+\.(?:pem|key|crt|pub|p12|pfx|jks|json|ya?ml|toml|txt|env|py|[jt]sx?|go|rs|rb|md|sh
       |csv|jpg|png|pdf|gz|zip|html|log)
       (?::[\w:]*+)?
    |[\^~>=<v]{0,2}\d++(?:\.[\dx]++)++(?:-[\w.]++)?|\d{4}-\d\d-\d\d[\dT:.+Z-]*+
    |\(?\d{1,4}(?:\.\d++)?-?[a-z]{1,10}|[a-z_.-]++(?:/[a-z_.-]++\d?)++/?
    |0x[\da-f]{1,16}+|\#[\dA-Fa-f]{6}|\[\^?.*[\]wd][*+]\$?|[\w.+-]++@[a-z\d-]++\.[a-z.]{2,20}+|\w++=\w*+[,;]\w++=.*+""",
    re.VERBOSE,
)
# Their digits do not make a password of a word.
_TERM = regex(
    r"(?i)(?:base|sha|md|utf|aes|rsa|[her]s|ed|x|oauth|argon|pbkdf|pkcs|u?int|float|ipv|tls|http|latin|aws)-?"
    r"(?:1|2|3|4|5|6|8|12|16|32|58|64|128|256|384|509|512|2048|4096|25519)(?!\d)"
    r"|k8s|e2e|i18n|2fa|ec2|auth0|(?<![a-z\d])(?:[vs]\d|[uif](?:8|16|32|64))(?!(?-i:[a-z\d]))"
)
_ADORNED = regex(r"[A-Za-z]\d|\d[A-Za-z]|\w[!@#$%^&*+]|[A-Za-z][-_.]\d{4}")
_DIGIT = regex(r"\d")
_RUN = regex(r"[A-Za-z\d]{16,}+")
_RESOURCE = regex(r"[a-z]{3,20}+(?:[-_./:][a-z\d]{1,10}+)++")
_CODE = regex(
    r"[&*!@:$\\(\[\]{]{0,2}(?P<path>[A-Za-z_][\w$]*+(?:(?:\??\.|::|->)[A-Za-z_$][\w$]*+)*+)"
    r"(?P<rest>[!?]?[(\[<{].*+|[!?]?[)\]}>,;:.]*+)"
)

# For each letter, those that often follow it in English and in code.
_FOLLOWERS = """bcdfgiklmnprstuvwxy aeilorsuy acehiklorstuy abdeilorsuy abcdefgilmnpqrstvwxy
    aefilortuy aeghilnorsu aeiortu abcdefglmnoprstvxz aeosuw aeis adeilostuy abeilmopsu
    acdefgiklnostuvy abcdfgiklmnoprstuvw aehiloprstuwy lu acdegiklmnorstuvy acehiklopqrstuwy
    acehiloprstuy abcdefgilmnprst aeio adehinorst cpt enps aei"""
RANDOM_ODDNESS = 0.4
"""Names in code have about 0.15, and random letters and digits about 0.7."""


def is_secret(value: str, kind: Kind) -> bool:
    """Whether a literal value, given without its quotes, is a secret."""
    value = value[:LONGEST]
    if len(value) < 3 or kind is Kind.NONE or is_placeholder(value) or _NO_LITERAL.fullmatch(value):
        return False
    if " " in value:
        is_salt = len(set(value) & set("!#$%^&*|<>{}")) > 2 and _oddness(value[:SAMPLE]) >= 0.55
        return is_salt or (kind is Kind.PASSWORD and _is_passphrase(value))
    if kind is Kind.PASSWORD:
        is_caption = value.isalpha() and not value.isascii()
        return not (is_caption or (value.isdigit() and len(value) < 4))
    return is_random(value) or (kind is Kind.TOKEN and is_adorned(value))


def is_placeholder(value: str) -> bool:
    if value.lower().rstrip(".:!?") in _KEYWORDS or _PLACEHOLDER.match(value):
        return True
    if value[0] == "$" and value[1:].isidentifier() and not (is_adorned(value) or is_random(value)):
        return True
    return not _STANDS_IN.isdisjoint(pieces(value[:SAMPLE])) and not is_random(value)


def is_random(value: str) -> bool:
    """Whether a generator made it, or a long part of it."""
    if len(value) < 12:
        return False
    if HEX.fullmatch(value) or UUID.fullmatch(value):
        return True
    value = _TERM.sub("", value[:SAMPLE]) if _DIGIT.search(value, 0, SAMPLE) else value[:SAMPLE]
    if any(HEX.fullmatch(run) or _is_jumbled(run) for run in _RUN.findall(value)):
        return True
    return len(value) >= 12 and _oddness(value) >= RANDOM_ODDNESS and not _RESOURCE.fullmatch(value)


def is_adorned(value: str) -> bool:
    """Whether it has digits or signs where a person puts them in a password."""
    if len(value) < 6:
        return False
    if not _ADORNED.search(value := value[:SAMPLE]):
        return value.isdigit() and len(value) > 15
    return bool(_ADORNED.search(_TERM.sub("", value)))


def is_code(value: str) -> bool:
    """For a value without quotes: whether it is a call, an index, an attribute or a variable."""
    found = _CODE.fullmatch(value[:LONGEST])
    if not found or is_random(path := found["path"]):
        return False
    if found["rest"].lstrip("!?")[:1] in ("(", "[", "<", "{"):
        is_odd = len(path) < 4 or is_adorned(path) or _oddness(path[:SAMPLE]) >= RANDOM_ODDNESS
        return not (is_odd and is_random(value[:LONGEST]))
    is_member = "." in path or "::" in path or "->" in path
    return (is_member and not path[-2:].isdigit()) or (value[0] != path[0] and not is_adorned(path))


def pieces(name: str) -> list[str]:
    """The words of `apiKey`, `API_KEY` or `api-key`, in lower case."""
    return [piece.lower() for piece in PIECE.findall(name)]


def _is_passphrase(value: str) -> bool:
    words = value.lower().split()
    if value != value.strip() or value[0] in '+.,)"' or words[0] in _KEYWORDS:
        return False
    is_caption = "password" in value.lower() or value.rstrip()[-1] in ":?."
    return not is_caption and (_GRAMMAR.isdisjoint(words) or is_adorned(value))


def _is_jumbled(run: str) -> bool:
    count = sum(map(str.isdigit, run))
    return _oddness(run) >= RANDOM_ODDNESS - 0.04 * min(count, 3) or len(run) > count > 8


def _oddness(text: str) -> float:
    """The share of neighbouring letters and digits that would not stand together in a word."""
    pairs = [odd for odd in map(_pairs().get, map(add, text, text[1:])) if odd is not None]
    return sum(pairs) / max(len(pairs), 1)


@cache
def _pairs() -> dict[str, bool]:
    """Whether each is odd."""
    usual = dict(zip(ascii_lowercase, _FOLLOWERS.split(), strict=True))
    usual |= dict.fromkeys(digits, digits)
    return {
        a + b: b.lower() not in usual[a.lower()] or (a.islower() and b.isupper())
        for a, b in product(ascii_letters + digits, repeat=2)
    }
