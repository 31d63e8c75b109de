"""Finds named elements in a reply, as models write them.

A reply is rarely well-formed XML. It sits in a code fence or in prose, holds bare `<` and `&`,
lacks a closing tag, or is JSON after all. So only the known tags are searched for.
"""

import json
import re
from collections.abc import Collection, Iterator
from itertools import islice

MAX_JSON_STARTS = 50

_ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'", "&#39;": "'", "&amp;": "&"}
_ENTITY = re.compile("|".join(_ENTITIES))
_MENTION = re.compile(r"(?<=\w )|(?<=`)")  # As in "the <lesson> comes third".


def read_elements(reply: str, names: Collection[str]) -> dict[str, str]:
    """The text of each named element that the reply has. Of two with one name, the last counts."""
    spellings = "|".join(name.replace("_", "[_ -]?") for name in names)
    tags = re.finditer(
        rf"<(/?)({spellings})(?:\s[^<>]{{0,200}})?>", reply, re.IGNORECASE | re.ASCII
    )
    name_of = {squash(name): name for name in names}

    closed: dict[str, str] = {}
    unclosed: dict[str, str] = {}
    opened_at: dict[str, int] = {}
    opening = None
    for tag in tags:
        name = name_of[squash(tag[2])]
        if not tag[1]:
            opened_at[name] = tag.end()
        elif name in opened_at and (text := _text(reply[opened_at.pop(name) : tag.start()])):
            closed[name] = text
        # An element with no closing tag ends at the next tag. At the end, it was cut off.
        if opening and (text := _text(reply[opening.end() : tag.start()])):
            unclosed[name_of[squash(opening[2])]] = text
        opening = None if tag[1] or _MENTION.match(reply, tag.start()) else tag
    # With no closed element at all, the text only talks about the tags, as the prompt does.
    return unclosed | closed if closed else {}


def json_objects(reply: str) -> Iterator[dict[str, object]]:
    """The JSON objects in a reply, with their keys squashed."""
    decoder = json.JSONDecoder(strict=False)
    for start in islice(re.finditer(r'\{\s*+"', reply), MAX_JSON_STARTS):
        try:
            found, _ = decoder.raw_decode(reply, start.start())
        except (ValueError, RecursionError):
            continue
        yield {squash(key): value for key, value in found.items()}


def squash(name: str) -> str:
    """One spelling for `root_cause`, `rootCause` and `Root Cause`."""
    return re.sub(r"[^a-z]", "", name.lower())


def _text(content: str) -> str:
    content = content.strip()
    if content.startswith("<![CDATA[") and content.endswith("]]>"):
        return content[len("<![CDATA[") : -len("]]>")].strip()
    # A writer that left `<` or `&` bare was not escaping, and means `&lt;` literally.
    if re.search("[<&]", _ENTITY.sub("", content)):
        return content
    return _ENTITY.sub(lambda entity: _ENTITIES[entity[0]], content)
