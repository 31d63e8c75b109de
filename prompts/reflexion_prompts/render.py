"""Fills the templates in `templates/` with data that cannot break out of its tags."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from reflexion_store.records import Episode, Failure, Reflection, RootCause

if TYPE_CHECKING:
    import jinja2

ATTEMPTS_SHOWN = 10
PHRASE = 3
"""So many words in a row may be ours, where single words are anyone's."""


def render(name: str, **values: object) -> str:
    """The template with this name, filled in. A value that is missing is an error."""
    return _template(name).render(values).strip()


def shipped_rubric(gate: str) -> str:
    """What a reviewer judges at this gate. A gate with no rubric of its own has the general one."""
    rubrics = {file.name: file for file in files(__package__).joinpath("rubrics").iterdir()}
    return rubrics.get(f"{gate}.md", rubrics["general.md"]).read_text(encoding="utf-8").strip()


def root_cause_prompt(
    failure: Failure,
    *,
    episodes: Sequence[Episode] = (),
    earlier: Sequence[Reflection] = (),
    fix: str = "",
) -> str:
    """Asks why `failure` happened, given what followed, and the lessons that did not prevent it."""
    return render(
        "root_cause",
        task=failure.task,
        command=failure.command,
        error=failure.error,
        stack_trace=failure.stack_trace,
        code=failure.code,
        previous_attempts=failure.previous_attempts[-ATTEMPTS_SHOWN:],
        is_overheard=failure.captured,
        episodes=episodes,
        earlier=earlier,
        fix=fix,
        root_causes=list(RootCause),
    )


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def is_echo(text: str) -> bool:
    """Whether it is mostly the words of our own instructions, which a small model hands back."""
    phrases = _phrases(text)
    return 2 * sum(each in _own_phrases() for each in phrases) > len(phrases)


def _phrases(text: str) -> list[tuple[str, ...]]:
    words = words_of(text)
    return list(zip(*(words[start:] for start in range(PHRASE)), strict=False))


@cache
def _own_phrases() -> frozenset[tuple[str, ...]]:
    texts = [*map(_source, ("root_cause", "review", "repair")), " ".join(RootCause)]
    return frozenset(phrase for text in texts for phrase in _phrases(text))


def _source(name: str) -> str:
    return files(__package__).joinpath("templates", f"{name}.md").read_text(encoding="utf-8")


@cache
def _template(name: str) -> "jinja2.Template":
    import jinja2

    source = _source(name)
    # Only the template's own tags are escaped, so `Vec<u8>` and `a && b` reach the model as is.
    own_tags = "|".join(set(re.findall(r"<([\w-]+)[ >]", source))) or "(?!)"
    opening = re.compile(rf"<(?=/?(?:{own_tags})[\s>])", re.IGNORECASE)
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        finalize=lambda value: opening.sub("&lt;", str(value)),
    )
    return environment.from_string(source)
