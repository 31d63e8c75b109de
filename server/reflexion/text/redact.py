"""Takes secrets out of text before it is stored or sent, and leaves the rest readable.

A secret is known by its shape (`ghp_...`, a PEM block) or by its label (`API_KEY=`, `Bearer`).
Entropy is no test: commit hashes and checksums look just as random, and errors need them.
Every pattern is bounded or possessive, so the time is linear in the text.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

REDACTED = "[REDACTED]"

MIN_ECHO_LENGTH = 8
"""A shorter secret is only removed at its label: elsewhere it may well be an ordinary word."""
MAX_ECHOES = 50

_LABEL = (
    r"pass(?:word|wd|phrase)|[_.-]p(?:ass|wd)|secret|token|credentials?|[_.-]auth"
    r"|(?:api|access|account|secret|private|signing|encryption|license|master|session)[_.-]?key"
    r"|secret_key_base|(?-i:_KEY|Pwd)"
)
_VALUE = r"""(?P<secret>\\?"[^"\n]{1,500}"|'[^'\n]{1,500}'|["']?[^\s"'`]+)"""
# A label before one of these is no match at all, so that the labels inside it are still seen.
_CODE = r"[{<]|\$[{(]|[a-z_.]{1,80}+[(\[]|(?-i:self|this|os|process|config|settings|args)\."
# After a program in group 1. They end where it is named again, so no text is read twice over.
_OPTIONS = r"(?:(?!\b\1\b).){0,300}?"
_LINE_BREAK = r"(?:\s|\\[rn])"
_BASE64 = "[A-Za-z0-9+/=]"

# Each pattern comes after the words, in lower case, of which a text must hold one to be worth a
# search. Looking for those is a hundred times quicker, and most texts have none.
SHAPES = [
    (
        # The end of a key may have been cut off, so its body is matched rather than its end.
        "private key",
        rf"-----BEGIN [A-Z ]{{0,20}}PRIVATE KEY[A-Z ]{{0,10}}-----{_LINE_BREAK}*+(?P<secret>"
        rf"(?:(?:(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{0,80}}|{_BASE64}{{16,}}+"
        rf"|{_BASE64}++(?={_LINE_BREAK}*+-----END)){_LINE_BREAK}*+)++)",
    ),
    (
        # ...and so may its start.
        "private key",
        rf"(?m)^(?P<secret>(?:{_BASE64}{{4,76}}\r?\n){{1,2}})(?=-----END [A-Z ]{{0,20}}PRIVATE)",
    ),
    ("\n", rf"(?:\A|\n)(?P<secret>(?:(?={_BASE64}{{0,76}}?[G-Z]){_BASE64}{{64,76}}\r?\n){{2,}}+)"),
    (
        # The look ahead only saves time.
        "://",
        r"://[^\s/:@]{0,200}+:(?=.{1,300}@[\w\[])(?P<secret>(?!\d+/)[^\s\"']{1,300})@(?=[\w\[])",
    ),
    ("://", r"://(?P<secret>[\w-]{20,200}+)@"),
    ("hooks.slack", r"hooks\.slack\.com/services/(?P<secret>[\w/]{20,})"),
    ("sk-", r"\b(?P<secret>sk-(?:(?:ant|proj)-[\w-]{8,}|(?=[a-z-]{0,40}[A-Z0-9])[\w-]{20,}))"),
    ("k_live_|k_test_", r"\b(?P<secret>[sr]k_(?:live|test)_\w{10,})"),
    ("ghp_|gho_|ghu_|ghs_|ghr_|github_pat_", r"\b(?P<secret>(?:gh[pousr]|github_pat)_\w{20,})"),
    ("glpat-|xox", r"\b(?P<secret>(?:glpat|xox[abeprs])-[\w-]{10,})"),
    ("akia|asia", r"\b(?P<secret>A[KS]IA[A-Z0-9]{16})"),
    ("aiza|ya29.|pypi-age|rfx_", r"\b(?P<secret>(?:AIza|ya29\.|pypi-AgE|rfx_)[\w-]{20,})"),
    ("npm_|hf_", r"\b(?P<secret>(?:npm|hf)_[A-Za-z0-9]{30,})"),
    ("sg.", r"\b(?P<secret>SG\.[\w-]{16,40}\.[\w-]{16,})"),
    ("eyj", r"(?<![\w-])(?P<secret>eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)"),
    (
        "authorization",
        r"""(?i)authorization\\?["']?\s?[:=]\s?b?\\?["']?(?:[a-z]{3,10} )?"""
        r"(?P<secret>(?=[a-z]{0,40}[\d._~+/=-][\w=])[\w.~+/=-]{6,}|(?<=basic )\w{8,})",
    ),
    (
        "bearer",
        r"(?i:bearer) (?P<secret>(?![A-Z]?[a-z]{0,15}[.,]?(?![\w.~+/=-]))[\w.~+/=-]{6,})",
    ),
    ("cookie:", r"""(?i)cookie: ?(?P<secret>[\w.-]{1,100}+=[^\n"']+)"""),
    (
        "key=|sig=|signature=",
        r"""[?&](?:key|sig|[\w-]{0,9}[Ss]ignature)=(?P<secret>[^\s&"']{8,})""",
    ),
    (
        "curl ",
        rf"""\b(curl)\b{_OPTIONS} (?:-u ?|--user[ =])[^\s:]{{1,100}}+:(?P<secret>[^\s"']+)""",
    ),
    ("mysql|mariadb", rf"\b(mysql|mysqldump|mariadb)\b{_OPTIONS} -p{_VALUE}"),
    ("sshpass|docker login", rf"\b(sshpass|docker login)\b{_OPTIONS} -p ?{_VALUE}"),
    (
        "--",
        r"--(?:[a-z]{1,20}-){0,3}(?:password|passphrase|token|secret|api-?key) "
        rf"(?!-|(?:is|or|and|to|flag|option|argument)\b){_VALUE}",
    ),
]
ASSIGNMENT = (
    "pass|pwd|secret|token|credential|auth|key",
    rf"""(?i)(?=[-_.acelmpst])(?:{_LABEL})(?P<quote>\\?["']\]?)?"""
    rf"""(?P<sign> {{0,3}}(?>:=|=>|[:=](?![:=])) {{0,3}})(?:b(?=["']))?(?!{_CODE}){_VALUE}""",
)

# What follows a label without being a secret: a placeholder, a type, a variable or a call.
_NOT_A_VALUE = re.compile(
    r"(?i:none|null|nil|true|false|undefined|str|string|bytes|int|bool|any|required|missing)\W*$"
    r"|\$[{(]|\$[A-Z_]+\W*$|%[s(]|\{|<|\[?REDACTED|\W*$"
)
_ARGUMENT = re.compile(rf"(?i)[a-z_]{{0,200}}(?:{_LABEL})[,)]+")
_SENTENCE = re.compile(r"\w \w*+$")
_WORD = re.compile(r"[A-Z]?[a-z]{1,20}\W{0,2}|\W*+\w{0,3}\W*+")


def redact(text: str, *, known: Iterable[str] = ()) -> str:
    """The text with each secret replaced, also where it is repeated without its label."""
    spans = sorted(_spans(text))
    echoes = {*known, *(text[start:end] for start, end in spans[:MAX_ECHOES])}
    pieces, position = [], 0
    for start, end in spans:
        if start >= position:
            pieces += [text[position:start], REDACTED]
        position = max(position, end)
    text = "".join([*pieces, text[position:]])
    for secret in sorted(echoes, key=lambda secret: (-len(secret), secret)):
        if len(secret) >= MIN_ECHO_LENGTH and not _WORD.fullmatch(secret[:40]):
            text = text.replace(secret, REDACTED)
    return text


def secrets_in(text: str) -> list[str]:
    """The secrets of one text, to be given as `known` for the texts that belong with it."""
    return [text[start:end] for start, end in sorted(_spans(text))[:MAX_ECHOES]]


def secrets_of(environment: Mapping[str, str]) -> list[str]:
    """The values of the variables that are named like secrets. A command may print them bare."""
    values = (environment[name] for name in environment if _names_a_secret(name))
    return [value for value in values if not value.startswith(("/", "~"))]


@cache
def _names_a_secret(name: str) -> bool:
    return re.search(rf"(?i)(?:{_LABEL})$", name) is not None


def _spans(text: str) -> Iterator[tuple[int, int]]:
    lowered = text.lower()

    def find(words: str, pattern: str) -> Iterable[re.Match[str]]:
        is_worth_it = any(word in lowered for word in words.split("|"))
        return re.finditer(pattern, text) if is_worth_it else ()

    matches = [match for words, shape in SHAPES for match in find(words, shape)]
    for match in [*matches, *filter(_is_assignment, find(*ASSIGNMENT))]:
        whole = match["secret"]
        secret = whole.strip().removeprefix("\\").strip("\"'").rstrip("\\,;")
        if not _NOT_A_VALUE.match(secret[:200]):
            start = match.start("secret") + whole.index(secret)
            yield start, start + len(secret)


def _is_assignment(match: re.Match[str]) -> bool:
    """Tells `password: hunter2` from `invalid password: expected text` and from `token=token`."""
    value, sign = match["secret"][:200], match["sign"]
    before = match.string[max(0, match.start() - 40) : match.start()]
    if before.lower().endswith(("unexpected ", "unknown ", "primary", "foreign", "sort")):
        return False
    if value[0] in "\"'\\":
        return True
    if value.endswith((",", ")")) and _ARGUMENT.fullmatch(value):
        return False
    is_prose = ":" in sign and not match["quote"] and _WORD.fullmatch(value)
    return not (is_prose and _SENTENCE.search(before))
