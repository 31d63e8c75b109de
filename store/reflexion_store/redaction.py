"""Takes secrets out of text before it is stored or sent, and leaves the rest readable.

A secret is known by its shape (`ghp_...`, a PEM block) or by its label (`API_KEY=`, `Bearer`).
Entropy is no test: commit hashes and checksums look just as random, and errors need them.
Every pattern is anchored on a literal and bounded, so the time is linear in the text.
"""

import re
from collections.abc import Iterable, Iterator, Mapping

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
_LINE_BREAK = r"(?:\s|\\[rn])"

_SHAPES = [
    re.compile(pattern)
    for pattern in (
        # The end of a key may have been cut off, so its body is matched rather than its end.
        rf"-----BEGIN [A-Z ]{{0,20}}PRIVATE KEY[A-Z ]{{0,10}}-----{_LINE_BREAK}*+(?P<secret>"
        rf"(?:(?:[A-Z][\w-]{{2,12}}: [^\n\\]{{0,80}}|[\w+/=-]{{16,}}+|[\w+/]++=*+"
        rf"(?={_LINE_BREAK}*+-----END)){_LINE_BREAK}*+)++)",
        # ...and so may its start.
        r"(?m)^(?P<secret>(?:(?=[^\n]{0,76}[G-Z])[A-Za-z0-9+/]{64,76}\r?\n){2,}+"
        r"(?:[A-Za-z0-9+/=]{1,76}\r?\n(?=-----END))?)",
        r"(?m)^(?P<secret>(?:[A-Za-z0-9+/=]{4,76}\r?\n){1,2})(?=-----END [A-Z ]{0,20}PRIVATE KEY)",
        r"://[^\s/:@]{0,200}+:(?P<secret>(?!\d+/)[^\s@]{1,200}+(?:@[^\s/@]{0,200}+(?=@)){0,5})@",
        r"://(?P<secret>[\w-]{20,200}+)@",
        r"hooks\.slack\.com/services/(?P<secret>[\w/]{20,})",
        r"\b(?P<secret>sk-(?:ant|proj)-[\w-]{8,}|sk-(?=[a-z-]{0,40}[A-Z0-9])[\w-]{20,}"
        r"|[sr]k_(?:live|test)_\w{10,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}"
        r"|xox[abeprs]-[\w-]{10,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|ya29\.[\w-]{20,}"
        r"|(?:npm|hf)_[A-Za-z0-9]{30,}|pypi-AgE[\w-]{30,}|SG\.[\w-]{16,40}\.[\w-]{16,}"
        r"|rfx_[\w-]{30,}|(?<!-)eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)",
        r"""(?i)authorization\\?["']?\s?[:=]\s?b?\\?["']?(?:[a-z]{3,10} )?"""
        r"(?P<secret>(?=[a-z]{0,40}[\d._~+/=-][\w=])[\w.~+/=-]{6,}|(?<=basic )\w{8,})",
        r"(?i:bearer) (?P<secret>(?![A-Z]?[a-z]{0,15}[.,]?(?![\w.~+/=-]))[\w.~+/=-]{6,})",
        r"""(?i)cookie: ?(?P<secret>[\w.-]{1,100}+=[^\n"']+)""",
        r"""[?&](?:key|sig|signature|X-Amz-Signature)=(?P<secret>[^\s&"']{8,})""",
        r"""\bcurl\b[^\n]{0,300}? (?:-u ?|--user[ =])["']?[^\s:]{1,100}:(?P<secret>[^\s"']+)""",
        rf"\b(?:mysql|mysqldump|mariadb)\b[^\n]{{0,300}}? -p{_VALUE}",
        rf"\b(?:sshpass|docker login)\b[^\n]{{0,300}}? -p ?{_VALUE}",
        rf"--(?:[a-z]{{1,20}}-){{0,3}}(?:password|passphrase|token|secret|api-?key) (?!-){_VALUE}"
        r"(?<! is)(?<! or)(?<! and)(?<! to)(?<! flag)(?<! option)",
    )
]
_LABELLED = re.compile(
    rf"""(?:{_LABEL})(?P<quote>\\?["']\]?)?(?P<sign> {{0,3}}(?::=|=>|[:=](?![:=])) {{0,3}})"""
    rf"(?:b(?=[\"']))?{_VALUE}",
    re.IGNORECASE,
)
_SECRET_NAME = re.compile(rf"(?:{_LABEL})$", re.IGNORECASE)

# What follows a label without being a secret: a placeholder, a type, a variable or a call.
_NOT_A_VALUE = re.compile(
    r"(?i:none|null|nil|true|false|undefined|str|string|bytes|int|bool|any|required|missing)\W*$"
    r"|\$[{(]|\$[A-Z_]+\W*$|%[s(]|\{|<|\[REDACTED|\W*$"
)
_CODE = re.compile(r"[A-Za-z_.]{1,80}[(\[]|(?:self|this|os|process|config|settings|args)\.")
_WORD = re.compile(r"[A-Z]?[a-z]{1,20}\W{0,2}|\W*\w{0,3}\W*")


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
    return [
        value
        for name, value in environment.items()
        if _SECRET_NAME.search(name) and not value.startswith(("/", "~"))
    ]


def storable(text: str) -> str:
    """The text without NUL and lone surrogates, which databases and JSON encoders refuse."""
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text)


def _spans(text: str) -> Iterator[tuple[int, int]]:
    matches = [match for shape in _SHAPES for match in shape.finditer(text)]
    for match in [*matches, *filter(_is_assignment, _LABELLED.finditer(text))]:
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
    if _CODE.match(value) or re.fullmatch(rf"(?i)[a-z_]*(?:{_LABEL})[,)]+", value):
        return False
    in_a_sentence = re.search(r"\w \w*$", before) and not match["quote"]
    return not (":" in sign and in_a_sentence and _WORD.fullmatch(value))
