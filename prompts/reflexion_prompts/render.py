"""Fills the templates in `templates/` with data that cannot break out of its tags."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from reflexion_store.records import Failure, Reflection, RootCause

if TYPE_CHECKING:
    import jinja2

ATTEMPTS_SHOWN = 10


def render(name: str, **values: object) -> str:
    """The template with this name, filled in. A value that is missing is an error."""
    return _template(name).render(values).strip()


def shipped_rubric(gate: str) -> str:
    """What a reviewer judges at this gate. A gate with no rubric of its own has the general one."""
    rubrics = {file.name: file for file in files(__package__).joinpath("rubrics").iterdir()}
    return rubrics.get(f"{gate}.md", rubrics["general.md"]).read_text(encoding="utf-8").strip()


def root_cause_prompt(
    failure: Failure, *, earlier: Sequence[Reflection] = (), fix: str = ""
) -> str:
    """Asks why `failure` happened, given the lessons that did not prevent it, and its fix."""
    return render(
        "root_cause",
        task=failure.task,
        command=failure.command,
        error=failure.error,
        stack_trace=failure.stack_trace,
        code=failure.code,
        previous_attempts=failure.previous_attempts[-ATTEMPTS_SHOWN:],
        earlier=earlier,
        fix=fix,
        root_causes=list(RootCause),
    )


@cache
def _template(name: str) -> "jinja2.Template":
    import jinja2

    source = files(__package__).joinpath("templates", f"{name}.md").read_text(encoding="utf-8")
    # Only the template's own tags are escaped, so `Vec<u8>` and `a && b` reach the model as is.
    own_tags = "|".join(set(re.findall(r"<([\w-]+)[ >]", source))) or "(?!)"
    opening = re.compile(rf"<(?=/?(?:{own_tags})[\s>])", re.IGNORECASE)
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        finalize=lambda value: opening.sub("&lt;", str(value)),
    )
    return environment.from_string(source)
