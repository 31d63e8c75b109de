"""What a name, such as `DB_PASSWORD`, `pad_token` or `secretName`, says of its value."""

from functools import lru_cache
from typing import NamedTuple

from reflexion.text.redact.values import HEX, UUID, Kind, is_adorned, is_random, pieces, vocabulary
from reflexion.text.regex import regex

CLUE = regex(
    r"pass(?!e[ds]|ing)|pwd?|psk|secret|token|cred|auth(?!or(?!iz))|key|salt|pepper|jwt"
    r"|sess(?:ion)?id|pat(?![a-z])"
)
"""Every name of a secret holds one of these, in lower case."""

_LABELS = regex(
    r"[a-z]*(?P<PASSWORD>pass(?:word|wd|phrase|code)|secret|(?:api|access|secret|private)key"
    r"|(?:access|auth|api)token)"
    r"|(?P<short>pass|pwd?)"
    r"|(?P<store>(?:require|store|key|db|ssh|admin|root|user|smtp|bind)(?:pass|pwd?)|masterauth|psk)"
    r"|[a-z]*(?P<TOKEN>token|credentials?)"
    r"|(?P<KEY>keys?|(?:app|auth|master|license|sign|enc)key|auth|authorization|creds?|salt|pepper|jwt|pat"
    r"|secrets|tokens|passwords|[a-z]*sess(?:ion)?id)"
)
# Before `key`, `token` or `pass`, these leave no doubt.
_SURE = vocabulary(
    """api access secret private priv signing encryption master auth refresh bot license admin root
    db database mysql pg postgres redis smtp mail email ftp user proxy wifi shared"""
)
# Before `key` or `token`, these name something that may be random, and is no secret.
_HARMLESS = vocabulary(
    """public pub publishable primary foreign sort partition cache idempotency unique duplicate row
    object host recv gpg routing dedup site page next continuation"""
)
# Before `token`, these speak of a parser or a language model.
_LEXICAL = vocabulary(
    "pad eos bos unk sep cls mask special stop start end unexpected unknown expected"
)
# After a label, these make the name one of a fact about the secret.
_ABOUT = vocabulary(
    """file files path dir url uri endpoint host port name names id ids arn ref type kind length len
    size min max count limit ttl expiry expires expiration timeout lifetime age at field label
    header param prefix suffix pattern regex policy mode method provider algorithm encryption format
    version env var variable stdin command cmd helper error message text hint prompt placeholder
    input enabled required reset fingerprint digest checksum sha index usage sock domain user
    username email scope store manager service class authentication strength validator test tests
    py go js ts tsx rs rb java json yaml yml txt md pem"""
)
_VARIANTS = vocabulary(
    """prod production dev development staging stage live local old new current primary secondary
    value base b data plain plaintext raw str string confirm confirmation default"""
)


class Label(NamedTuple):
    """A secret's name, at its place in a text."""

    text: str
    start: int
    end: int
    name: str
    kind: Kind

    @property
    def before(self) -> str:
        """On its line."""
        return self.text[max(0, self.start - 120) : self.start].rpartition("\n")[2]

    @property
    def is_password(self) -> bool:
        """Whether a person may have made up its value."""
        name = self.name.lower()
        return self.kind is Kind.PASSWORD and ("pass" in name or "pw" in name)

    def points_to(self, value: str) -> bool:
        """Whether the value only says where something is: it is another name, or a row's key."""
        if self.kind is Kind.KEY and self.name.lower() in ("key", "keys"):
            is_commit = len(value) == 40 and HEX.fullmatch(value)
            is_composed = "-" in value and HEX.fullmatch(value.rpartition("-")[2])
            return bool(is_commit or is_composed or UUID.search(value) or ":" in value)
        stem = value[:-1] if value.endswith(("1", "2")) else value
        is_name = len(stem) <= 80 and is_label(stem) and not stem[-1].isdigit()
        if not is_name or is_adorned(stem) or is_random(value):
            return False
        return not stem.lower().startswith(("super", "very", "top"))


@lru_cache(maxsize=4096)
def kind_of(name: str, before: str = "") -> Kind:
    """`before` is the word before the name, as in `API key`."""
    if not (label := _label_in(name)):
        return Kind.NONE
    words, at, group = label
    qualifier = words[at - 1] if at else before.lower() * (not name.isupper())
    after = {word for word in words[at + 1 :] if not word.isdigit()} - _VARIANTS
    is_paging = words[at] == "token" and at > 0 and not name.isupper()
    if qualifier in _HARMLESS and (words[at] in ("key", "keys") or is_paging):
        return Kind.NONE
    if after & _ABOUT or (at and qualifier in ("has", "is")):
        return Kind.NONE
    is_sure = qualifier in _SURE and words[at] in ("key", "token", "pass", "pwd", "pw")
    is_variable = name.isupper() and at > 0
    if group in ("PASSWORD", "store") or is_sure or words[at] == "pwd":
        kind = Kind.PASSWORD
    elif group == "KEY" or qualifier in _LEXICAL:
        kind = Kind.KEY
    else:
        kind = Kind.PASSWORD if is_variable and group == "short" else Kind.TOKEN
    return Kind(max(kind - 1, Kind.KEY)) if after else kind


def is_label(name: str) -> bool:
    """Whether it speaks of a secret at all."""
    return _label_in(name) is not None


@lru_cache(maxsize=4096)
def _label_in(name: str) -> tuple[list[str], int, str | None] | None:
    """The name's words, the place of its last label among them, and which sort that is."""
    words = pieces(name)
    for at in reversed(range(len(words))):
        if found := _LABELS.fullmatch(words[at]):
            return words, at, found.lastgroup
    return None
