"""Seeded, made-up failures with their lessons, and queries about them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count
from random import Random

from bench.corpus.words import INCIDENTALS, TEMPLATES, names

LOG_CHARACTERS = 4096
LENGTHS = {0: 35, 600: 45, LOG_CHARACTERS: 17, 12_000: 3}
"""The percentage of stored errors at each length: one line, a trace, a log, a long log."""

_SLOT = re.compile(r"\$\{?([A-Za-z]+)\}?")
_STORED_TOOLS = [tool for tool in TEMPLATES["tools"] if tool != "unseen"]


@dataclass(frozen=True)
class Fault:
    """One thing that went wrong, which can be printed in many ways."""

    tool: str
    message: str
    root_cause: str
    advice: str
    names: Mapping[str, str]

    @classmethod
    def draw(cls, dice: Random, tool: str | None = None) -> "Fault":
        weights = [len(TEMPLATES["tools"][each]["faults"]) for each in _STORED_TOOLS]
        tool = tool or dice.choices(_STORED_TOOLS, weights)[0]
        message, root_cause, advice = dice.choice(TEMPLATES["tools"][tool]["faults"])
        return cls(tool, message, root_cause, advice, names(dice))

    def fill(self, template: str, dice: Random) -> str:
        return _SLOT.sub(lambda m: self.names.get(m[1]) or INCIDENTALS[m[1]](dice), template)

    def printed(self, characters: int, dice: Random) -> str:
        """One line for 0; else the error and its frames, after enough chatter to be that long."""
        tool = TEMPLATES["tools"][self.tool]
        if not characters:
            return self.fill(tool["place"] + self.message, dice)
        frames = [tool["frame"]] * dice.randint(2, 8)
        opening = tool.get("opening")
        trace = [opening, *frames, self.message] if opening else [self.message, *frames]
        log = self.fill("\n".join(trace), dice)
        while len(log) < characters:
            log = f"{self.fill(dice.choice(tool['chatter']), dice)}\n{log}"
        return log


@dataclass(frozen=True)
class Case:
    id: str
    task: str
    error: str
    root_cause: str
    why: str
    lesson: str
    approach: str

    def arguments(self) -> dict[str, object]:
        """For `reflexion_generate`, and a row for `reflexion import`."""
        analysis = {
            "whyItFailed": self.why,
            "rootCause": self.root_cause,
            "lesson": self.lesson,
            "nextTimeApproach": self.approach,
            "confidence": 0.8,
        }
        return {"taskId": self.id, "task": self.task, "error": self.error, "analysis": analysis}


def case(number: int) -> Case:
    """A store of N holds cases 0 to N - 1, so those from N on are new to it."""
    dice = Random(number)
    fault = Fault.draw(dice)
    [length] = dice.choices(list(LENGTHS), list(LENGTHS.values()))
    reason = fault.fill(dice.choice(TEMPLATES["reasons"]), dice)
    advice = fault.fill(fault.advice, dice)
    return Case(
        id=f"case-{number}",
        task=fault.fill(dice.choice(TEMPLATES["tasks"]), dice),
        error=fault.printed(length, dice),
        root_cause=fault.root_cause,
        why=reason,
        lesson=f"{advice} {reason}",
        approach=fault.fill(f"{advice} Then rerun the $name tests.", dice),
    )


def cases(start: int = 0) -> Iterator[Case]:
    return map(case, count(start))


@dataclass(frozen=True)
class Query:
    text: str
    repeats: str | None
    """The id of the stored case that is happening again, if one is."""


def queries(size: int, characters: int = 0) -> Iterator[Query]:
    """For a store of `size`, without end, and never the same text twice.

    Of every four, two are a stored failure in another place, one is a stored kind of failure with
    other names, and one is from a tool that the store has not met.
    """
    dice = Random(f"queries of {characters}")
    while True:
        for number in (dice.randrange(size), dice.randrange(size)):
            stored = Fault.draw(Random(number))
            yield Query(stored.printed(characters, dice), f"case-{number}")
        for fault in (replace(stored, names=names(dice)), Fault.draw(dice, "unseen")):
            yield Query(fault.printed(characters, dice), None)
