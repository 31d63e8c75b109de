"""When two lessons say the same."""

import hashlib
import re
import unicodedata

_ARTICLES = {"a", "an", "the"}
_PROSE_MARKS = str.maketrans({"`": "", '"': "", "“": "", "”": "", "’": "'", "—": " "})


def lesson_key(lesson: str) -> str:
    """Equal for lessons that differ only in case, spacing, articles or a sentence's punctuation.

    Nothing looser is safe: "not", "3.11" or `user_id` can be all that tells two lessons apart.
    """
    words = []
    for token in unicodedata.normalize("NFKC", lesson).translate(_PROSE_MARKS).split():
        word = token.rstrip(".,;:!。").strip("'")
        is_name = re.search(r"[a-z][A-Z]|^-[A-Za-z]$", word)  # `userId`, or a flag such as `-R`.
        words.append(word if is_name else word.casefold())
    said = " ".join(word for word in words if word and word not in _ARTICLES)
    return hashlib.blake2b((said or lesson).encode(), digest_size=12).hexdigest()
