"""Finds secrets that have no name beside them: by their own form, or by their place."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from reflexion.text.redact.names import kind_of
from reflexion.text.redact.values import Kind, Span, is_placeholder, is_random, is_secret
from reflexion.text.regex import regex


class Shape(NamedTuple):
    clues: str
    """In lower case, between bars. Only lines that hold one are searched, and most have none."""
    pattern: str
    kind: Kind | None = None
    """What its group `secret` is judged as. With None, only a placeholder stays."""


_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nt])|(?<=%[23][0-9A-F]))"
_VALUE = r"""(?P<secret>\\?"[^"\n]{1,500}"|'[^'\n]{1,500}'|[^\s"'`]+)"""
_QUOTED = r"""(?P<secret>"[^"\n]{1,200}"|'[^'\n]{1,200}')"""
_ARGUMENT = r"""(?:"[^"\n]{0,200}+"|'[^'\n]{0,200}+'|[\w.]{1,80}+), ?"""
_GAP = r"""(?: {1,40}+|=|["'], ?)"""
_USER = r"""["']?[^\s:%"']{0,100}+"""
_WORD = r"""(?P<secret>[^\s"']+)"""


def _option(programs: str, option: str, value: str = _VALUE) -> Shape:
    # The options end where a program is named again, so that no text is read twice over.
    others = rf"(?:(?!\b(?:{programs})(?![\w./-])| [|&;]).){{0,300}}?"
    pattern = rf"""\b(?:{programs})\b{others}[ "'](?:{option})(?!-){value}"""
    return Shape(programs, pattern, Kind.PASSWORD)


_PREFIXES = (
    r"gh[pousr]_|github_pat_|gl(?:pat|rt|dt|ptt|cbt|oas)-|gl(?:sa|c)_|xox[abeprs]-|xapp-|AIza|ya29\."
    r"|GOCSPX-|1//0|pypi-Ag|rfx_|npm_|hf_|[sr]k_(?:live|test|prod)_|whsec_|do[opr]_v1_|hv[sbr]\."
    r"|shp(?:at|ca|pa|ss)_|gsk_|xai-|pplx-|r8_|tvly-|nvapi-|lsv2_|pcsk_|dckr_pat_|lin_api_|ntn_"
    r"|sbp_|sb_secret_|sntry[su]_|sq0(?:atp|csp)-|sq[apu]_|ATATT|ATBB|PMAK-|NRAK-|dp\.(?:pt|st)\."
    r"|pscale_(?:tkn|pw)_|pul-|tskey-|nfp_|figd_|fo1_|rubygems_|xkeysib-|AGE-SECRET-KEY-|secret_"
    r"|SG\.[\w-]{16,40}+\.|dapi|key-(?=[\da-f]{32}\b)|pat-(?:na|eu)1-|SK(?=[\da-f]{32}\b)|AKCp"
    r"|EAA(?=\w{60})|LS0tLS1CRUdJTi[\w]{0,16}?(?:UklWQVRF|BSSVZBVE|FBSSVZB|UFJJVkFUR)"
)
# Each of these holds sixteen letters, digits, dashes or underscores in a row.
TOKENS = [
    # What a client or a cipher is made with, and nothing but a key looks like.
    Shape(
        "",
        r"""\b(?!Object|UUID|Guid|Public|Symbol)[A-Z]\w{1,24}+(?:\.new)?\(b?["']"""
        r"""(?P<secret>(?=[\w-]{0,60}?[G-Z])(?=[\w-]{0,60}?[a-z])[\w-]{24,200}+=?)["']""",
        Kind.KEY,
    ),
    Shape("", rf"{_START}(?P<secret>(?:{_PREFIXES})(?P<body>[\w-]{{16,}}+(?:[.+/=][\w-]++)*+=*+))"),
    Shape("", rf"{_START}(?P<secret>A[KS]IA[A-Z0-9]{{16}})"),
    Shape("", r"(?<!\d)\d{8,10}:(?P<secret>AA[\w-]{30,})"),
    Shape("", r"(?<![\w-])(?P<secret>[MNO][\w-]{23,25}\.[\w-]{6}\.[\w-]{27,})", Kind.KEY),
    Shape("", r"(?<![\w.~-])(?P<secret>[\w.~-]{3}\dQ~[\w.~-]{31,})"),
]
SHAPES = [
    Shape("sk-", rf"{_START}(?P<secret>sk-(?:ant|proj)-[\w-]{{8,}}+(?:\.[\w-]++)*+)"),
    Shape("sk-", rf"{_START}(?P<secret>sk-[\w-]++(?:\.[\w-]++)*+)", Kind.KEY),
    Shape(
        "k_live_|k_test_|glpat-|xox",
        r"\b(?P<secret>(?:[sr]k_(?:live|test)_|glpat-|xox[abeprs]-)[\w-]{10,})",
    ),
    Shape("eyj", r"(?:(?<![\w-])|(?<=%20))(?P<secret>eyJ[\w-]{8,}+\.[\w-]*+(?:\.[\w-]*+){1,3})"),
    Shape(
        "$2|$6$|$5$|$argon|$apr", r"\$(?:2[aby]|[56]|argon2i?d?|apr1)\$(?P<secret>[\w$./+=,]{20,})"
    ),
    Shape('"kty"', r'"(?:[dpqk]|d[pq]|qi)": ?"(?P<secret>[\w-]{20,}+)"'),
    Shape(
        "mnemonic|seed",
        r"(?i:mnemonic|seed.?phrase)\W{1,9}(?P<secret>(?:[a-z]{3,8} ){11,23}[a-z]{3,8})",
    ),
    # Addresses. The look ahead only saves time.
    Shape(
        "://",
        r"://[^\s/:@]{0,200}+(?:@[\w.-]{1,80}+)?:(?=.{1,300}@[\w\[$])"
        r"(?P<secret>(?!\d+/)[^\s\"']{1,300})@(?=[\w\[$])",
    ),
    Shape("://", r"://(?P<secret>[\w-]{20,200}+)(?::x-oauth-basic|:)?@"),
    Shape("@tcp(|@unix(", r"\w:(?P<secret>[^\s\"':]{1,100})@(?:tcp|unix)\("),
    Shape(
        "oracle:|sqlplus",
        r"(?:oracle:\w{3,4}:|sqlplus (?:-\w )?)\w{1,40}+/(?P<secret>[^\s@]{1,100})",
    ),
    Shape(":5432:", r":5432:[\w*-]{1,80}+:[\w*-]{1,80}+:(?P<secret>\S+)"),
    Shape(
        "hooks",
        r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|/api/webhooks/\d{1,30})/"
        r"(?P<secret>[\w/-]{20,})",
    ),
    Shape("incomingwebhook/", r"/IncomingWebhook/(?P<secret>[\w/-]{20,})"),
    Shape(
        "key=|sig=|signature=",
        r"""[?&](?:key|sig|[\w-]{0,9}[Ss]ignature)=(?P<secret>[^\s&"']{8,})""",
        Kind.TOKEN,
    ),
    Shape("?code=|&code=", r"[?&]code=(?P<secret>[\w%./=-]{16,})", Kind.KEY),
    # Headers
    Shape(
        "authorization",
        r"""(?i)authorization\\?["']?\]? {0,9}(?:=>|[:=,]) {0,9}\[?b?\\?["'`]?(?:[a-z-]{3,12} )?"""
        r"(?P<secret>[\w.~+/=:-]{6,}+)(?![(\[])",
        Kind.TOKEN,
    ),
    Shape("basic ", r"(?i:authorization\W{1,5}basic) (?P<secret>(?![A-Z]?[a-z]++\b)[\w+/=]{8,})"),
    Shape("basic ", r"Basic (?P<secret>[\w+/=]{12,})", Kind.KEY),
    Shape("bearer ", r"(?i:bearer) (?P<secret>[\w.~+/=-]{6,})", Kind.TOKEN),
    Shape(
        "cookie",
        r"""(?i)cookie(?:["']?: ?["']?| ["'])"""
        r"""(?=(?:[^\n"']{0,300}?; )?(?!path|domain|expires)[\w.-]{1,100}+=(?![$<{])[^\s;"']{8})"""
        r"""(?P<secret>[\w.-]{1,100}+=[^\n"']+)""",
    ),
    Shape(
        ".sid=|session=",
        r"(?:\.sid|[Ss]ession)=(?P<secret>(?![\da-f]{8}-)[\w%.+/=-]{16,})",
        Kind.KEY,
    ),
    # Calls, and SQL
    Shape(
        "auth|credential|login(|connect|, password",
        r"(?:\b(?:auth|credentials) ?[=:] ?[(\[]|, password = "
        r"|(?:[Bb]asic_?[Aa]uth\w{0,20}|DigestAuth|Credentials?|\.login"
        rf"|[Aa]uthenticat(?:e|ion)|\.auth|Auth\.basic)\(|(?:getConnection|mysqli?_connect)\({_ARGUMENT})"
        rf"{_ARGUMENT}{_QUOTED}",
        Kind.TOKEN,
    ),
    Shape(
        "jwt.",
        rf"jwt\.(?:sign|verify|encode|decode)\((?:{_ARGUMENT}|\{{[^{{}}]{{0,200}}+\}}, ?){_QUOTED}",
        Kind.TOKEN,
    ),
    Shape("hmac", rf"""(?:createHmac\({_ARGUMENT}|hmac\.new\(b?){_QUOTED}""", Kind.TOKEN),
    Shape(
        "identified ",
        rf"(?i)identified (?:with \w{{1,40}} )?by (?:password )?{_QUOTED}",
        Kind.PASSWORD,
    ),
    Shape("identified by", r"IDENTIFIED BY (?P<secret>[\w#$!@]+)", Kind.TOKEN),
    Shape(
        "securestring",
        rf"ConvertTo-SecureString (?:-String |-AsPlainText |-Force ){{0,3}}{_QUOTED}",
        Kind.PASSWORD,
    ),
    Shape(
        '"value"',
        rf'(?i)"value": ?{_QUOTED}, ?"(?:name|key)": ?"\w{{0,60}}(?:password|secret|token|_key)"',
        Kind.TOKEN,
    ),
    # Commands
    _option("curl", r"-u ?|-U |--(?:proxy-)?user[ =]|-u[\"'], ?", rf"{_USER}:{_WORD}"),
    Shape("curl", r"""(?:-u|--user) ["']?(?P<secret>[\w-]{16,200}+):(?![\w$])""", Kind.KEY),
    Shape(" -a |--auth ", rf"\b(?:https?|xh) (?:\S{{1,80}}+ ){{0,4}}(?:-a|--auth) {_USER}:{_WORD}"),
    _option("mysql|mysqldump|mysqladmin|mariadb|7z", r"""-p(?!["'][,\]]|rint|rune)"""),
    _option("sshpass", "(?<=sshpass )-p ?|(?<=sshpass., .)-p., "),
    _option("mongo|mongosh|mongodump|mongorestore|twine|cqlsh|cypher-shell", f"-p{_GAP}"),
    Shape(
        "login",
        rf"""\w["', ]{{1,4}}login\b(?:(?!login| [|&;]).){{0,300}}?"""
        rf"""[ "']-p{_GAP}(?!-|(?:\d{{1,5}}|https|ssh)\b){_VALUE}""",
        Kind.PASSWORD,
    ),
    _option("redis-cli|valkey-cli", f"(?:-a|AUTH){_GAP}"),
    _option("sqlcmd|mosquitto_pub|mosquitto_sub|ipmitool|zip|unzip", f"-P{_GAP}"),
    _option("ldapsearch|ldapadd|ldapmodify|ldapwhoami|add-generic-password", f"-w{_GAP}"),
    _option("ssh-keygen", f"-[NP]{_GAP}"),
    _option("openssl", "-k |pass:"),
    _option("smbclient", "-U ", f"{_USER}%{_WORD}"),
    _option("gh secret set", "-b |--body[ =]"),
    _option("nuget push", "-k "),
    Shape(
        "htpasswd",
        rf"htpasswd -(?:\w{{0,4}}n\w{{0,4}}|\w{{0,4}}b\w{{0,4}} \S{{1,200}}+) \S{{1,80}}+ {_VALUE}",
        Kind.TOKEN,
    ),
    Shape(
        "rabbitmqctl",
        rf"rabbitmqctl (?:add_user|change_password) \S{{1,80}}+ {_VALUE}",
        Kind.PASSWORD,
    ),
    Shape(
        " login | unseal ", rf"(?:(?:vault|wandb|cargo) login|operator unseal) {_VALUE}", Kind.KEY
    ),
    Shape(
        "net user |community ",
        rf"(?:net user \S{{1,80}}+|snmp-server community) {_VALUE}",
        Kind.TOKEN,
    ),
    Shape("mc alias ", rf"mc alias set (?:\S{{1,200}}+ ){{3}}{_VALUE}", Kind.PASSWORD),
    Shape("setuser ", rf"(?i:acl setuser) [^>]{{1,100}}+>{_VALUE}", Kind.PASSWORD),
    _option("lftp", "-u ", rf"[\w@.-]{{1,80}}+,{_WORD}"),
    Shape("chpasswd", r"""\w:(?P<secret>[^\s"':]{1,200}+)["']? ?\| ?(?:sudo )?chpasswd"""),
    Shape(
        "-stdin|--with-token|sudo -s|gh secret set",
        r"""(?:echo|printf) (?:-n )?(?P<secret>\S{1,500}+) ?\| ?"""
        r"(?:sudo -S|gh secret set|[^|\n]{0,200}?(?:-stdin|--with-token))",
        Kind.PASSWORD,
    ),
]

_LONG_RUN = b"x" * 16
_RUNS = bytes(ord("x" if chr(code).isalnum() or chr(code) in "_-" else " ") for code in range(256))
_TO_SPACE = regex(r"\S++")
_INSERT = regex(r"(?i)\(([\w`\", ]{1,300}+)\)\s{1,20}values ?\(([^()\n]{1,600}+)\)")

_BASE64 = "[A-Za-z0-9+/=]"
_MARKER = regex(r"-{4,5} ?(BEGIN|END) [A-Z\d ]{0,20}PRIVATE KEY[A-Z ]{0,10}-{4,5}")
_KEY_LINE = regex(rf"(?:(?<=\\n)|(?<!{_BASE64})(?<!\\)){_BASE64}{{16,}}+")
_KEY_TAIL = regex(rf"(?<!{_BASE64}){_BASE64}{{2,15}}+(?=(?:\\[rn]|[\"',+ ]){{0,9}}(?:[\r\n]|$))")
_KEY_BODY = regex(rf"\n((?:(?={_BASE64}{{0,76}}?[G-Z]){_BASE64}{{64,76}}\r?\n){{2,}}+)")
KEY_GAP = 200
"""The most that stands between two lines of a key: a log's prefix, or the key's own headers."""


def shaped(text: str, lowered: str) -> Iterator[Span]:
    for clue, shapes in _by_clue().items():
        if clue in lowered:
            yield from _found(shapes, text, _lines(lowered, clue))
    runs = lowered.encode().translate(_RUNS)
    if _LONG_RUN in runs:
        yield from _found(TOKENS, text, _words(lowered, runs.decode()))
        yield from _bare_keys(text)
    if "private key" in lowered:
        yield from _private_keys(text)
    if "insert into" in lowered:
        yield from _inserted_passwords(text)


@cache
def _by_clue() -> dict[str, list[Shape]]:
    table: dict[str, list[Shape]] = {}
    for shape in SHAPES:
        clues = shape.clues.split("|")
        for clue in clues:
            if not any(other != clue and other in clue for other in clues):
                table.setdefault(clue, []).append(shape)
    return table


def _lines(lowered: str, clue: str) -> Iterator[Span]:
    end = 0
    while (at := lowered.find(clue, end)) >= 0:
        start, end = lowered.rfind("\n", 0, at) + 1, lowered.find("\n", at)
        end = len(lowered) if end < 0 else end
        yield start, end


def _words(lowered: str, runs: str) -> Iterator[Span]:
    """From a little before each long run to the end of its word."""
    end = 0
    while (at := runs.find(_LONG_RUN.decode(), end)) >= 0:
        word = _TO_SPACE.match(lowered, at)
        start, end = max(end, at - 30), word.end() if word else len(lowered)
        yield start, end


def _found(shapes: list[Shape], text: str, places: Iterator[Span]) -> Iterator[Span]:
    compiled = [(re.compile(shape.pattern), shape.kind) for shape in shapes]
    for start, end in places:
        for pattern, kind in compiled:
            for match in pattern.finditer(text, start, end):
                whole = match["secret"]
                secret = whole.strip().removeprefix("\\").strip("\"'").rstrip("\\,;.")
                if secret and _is_real(secret, kind, match.groupdict().get("body")):
                    at = match.start("secret") + whole.index(secret)
                    yield at, at + len(secret)


def _is_real(secret: str, kind: Kind | None, body: str | None) -> bool:
    if is_placeholder(secret[:200]):
        return False
    if body:  # `npm_config_registry` and `hf_hub_download` only start like tokens.
        return is_random(body[:200]) or (body.isalnum() and len(body) >= 30 and len(set(body)) > 1)
    return kind is None or is_secret(secret, kind)


def _inserted_passwords(text: str) -> Iterator[Span]:
    for insert in _INSERT.finditer(text):
        values = re.finditer(r"'([^']*+)'|[^,\s]++", insert[2])
        for column, value in zip(insert[1].split(","), values, strict=False):
            if value[1] and is_secret(value[1], kind_of(column.strip('`" '))):
                yield insert.start(2) + value.start(1), insert.start(2) + value.end(1)


def _private_keys(text: str) -> Iterator[Span]:
    """Either marker may have been cut off, and a log may have put a prefix before each line."""
    markers = list(_MARKER.finditer(text))
    edges = [None, *markers, None] if markers else []
    for opening, closing in pairwise(edges):
        start, end = opening.end() if opening else 0, closing.start() if closing else len(text)
        is_opened = opening is not None and opening[1] == "BEGIN"
        is_closed = closing is not None and closing[1] == "END"
        for first, last in _blocks(text, start, end) if is_opened or is_closed else ():
            if is_closed and end - last < KEY_GAP:
                tails = [tail.end() for tail in _KEY_TAIL.finditer(text, last, end)]
                yield first, max([last, *tails])
            elif is_opened and first - start < KEY_GAP:
                yield first, last


def _blocks(text: str, start: int, end: int) -> list[Span]:
    blocks: list[Span] = []
    for line in _KEY_LINE.finditer(text, start, end):
        run = line[0][:200]
        if not run.islower() and (is_random(run) or (len(run) >= 40 and run.count("/") < 3)):
            is_next = blocks and line.start() - blocks[-1][1] < KEY_GAP
            blocks.append((blocks.pop()[0] if is_next else line.start(), line.end()))
    return blocks


def _bare_keys(text: str) -> Iterator[Span]:
    """Full lines of base64 may be a key's middle, unless they are marked as something public."""
    for body in _KEY_BODY.finditer(f"\n{text}"):
        start, end = body.start(), body.end() - 1
        heading = text[max(0, start - 40) : start]
        if not any(word in heading for word in ("CERTIFICATE", "PUBLIC KEY", "SIGNATURE")):
            yield start, start + len(text[start:end].rstrip())
