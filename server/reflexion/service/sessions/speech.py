"""Reads what a person typed: whether it sounds like a rule, and whether a rule rests on it."""

import re
import unicodedata
from pathlib import Path

from reflexion.terminal.commands.table import PatternTable
from reflexion.text.regex import regex

TABLE = PatternTable(Path(__file__).with_name("speech.toml"))
LONGEST_TURN, NOTICED_CHARS = 20_000, 1000
"""Characters that are kept of a turn, and that are searched at each end of it for a correction."""
LONGEST_RULE = 200

_PASTED = regex(r"(?ms)^ *+(```|~~~).*?(?:^ *+\1|\Z)|^>[^\n]*+")
_ELEMENT = regex(r"(?ms)^ *+<([a-z][\w-]*+)(?: [^<>\n]*+)?>(?:.*?</\1>|.*+)")
_FOR_A_MACHINE = regex(r"\s*+<(?!ide_|system-reminder|pasted)[a-z]++[-_ ]")
_STRAIGHT = str.maketrans("‘’“”", "''\"\"")
_WORD = regex(r"\w++")
_BREAK = regex(r"[.,;:!?]\S*+\s|\s-++\s|[\n()—–。、]|(?<![ -~])[,;:!?]")
_SENTENCE_END = regex(r"(?<=[.!?])(?<!\b[a-z]\.[a-z]\.)\s|\n")
_LEAD_IN = regex(r"(?m)(?:^|[.!,;:] |please )(?:note|remember|(?:keep|bear) in mind)(?: that)?\b")
_JOINS = ("and", "but", "so", "then", "also", "please", "pls", "because", "since")


def own_words(prompt: str) -> str:
    """A turn without what was pasted or quoted into it, or what its client added."""
    if _FOR_A_MACHINE.match(prompt) or "<task-notification>" in prompt:
        return ""
    if len(text := _ELEMENT.sub("", _PASTED.sub("", prompt)).strip()) <= LONGEST_TURN:
        return text
    head, tail = text[: LONGEST_TURN // 2], text[-LONGEST_TURN // 2 :]
    return "\n".join([head.rpartition("\n")[0], tail.partition("\n")[2]])


def sounds_like_a_rule(turn: str) -> bool:
    lines = _plain(f"{turn[:NOTICED_CHARS]}\n{turn[NOTICED_CHARS:][-NOTICED_CHARS:]}").splitlines()
    return TABLE.has("corrects", ". ".join(lines))


def stated_rules(turn: str) -> list[str]:
    """The sentences that plainly state a standing rule. A long turn is most often a pasted plan."""
    sentences = _SENTENCE_END.split(turn) if len(turn) <= NOTICED_CHARS else []
    lines = (" ".join(each.split()) for each in sentences)
    fitting = (
        e for e in lines if e.count(" ") >= 2 and len(e) <= LONGEST_RULE and e[-1] not in "?:"
    )
    return [each for each in fitting if TABLE.has("states", _plain(each))]


def holds_clause(turn: str, quote: str) -> bool:
    """Whether the quote is one or more whole clauses of the turn, whatever its case and marks.

    So "push to main" is no quote of "never push to main".
    """
    wanted, text = _WORD.findall(_plain(quote)), _LEAD_IN.sub(r"\g<0>,", _plain(turn))
    words, gaps = _WORD.findall(text), _WORD.split(text)

    def is_a_break(at: int) -> bool:
        is_joined = any(each in _JOINS for each in words[max(at - 1, 0) : at + 1])
        return at in (0, len(words)) or is_joined or bool(_BREAK.search(gaps[at]))

    starts = (at for at, word in enumerate(words) if [word] == wanted[:1] and is_a_break(at))
    return any(words[e : e + len(wanted)] == wanted and is_a_break(e + len(wanted)) for e in starts)


def unsaid_step(rule: str, turn: str) -> str | None:
    """An unsafe step that the rule asks for, and the person did not."""
    asked, said = (TABLE.pattern("no_step").sub(";", _plain(each)) for each in (rule, turn))
    theirs = {each[:4] for each in TABLE.pattern("unsafe").findall(said)}
    steps = [each for each in TABLE.pattern("unsafe").findall(asked) if each[:4] not in theirs]
    steps += [each for each in TABLE.pattern("foreign").findall(asked) if each not in said]
    # That they said one unsafe command does not cover another with the same program.
    spans = (each for each in re.findall(r"`([^`]++)`", asked) if TABLE.has("unsafe", each))
    known = {*_WORD.findall(said), "git", "gh"}
    steps += [each for each in spans if not {*_WORD.findall(each)} <= known]
    return next(iter(steps), None)


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold().translate(_STRAIGHT)
    return re.sub(r"[^\S\n]++", " ", text).strip()
