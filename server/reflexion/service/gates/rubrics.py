"""What is known of a gate by its name: its rubric, who reviews there, and what they read."""

import re
from typing import Annotated

from pydantic import AfterValidator

from reflexion.service.base.files import read_document
from reflexion.service.base.settings import config_file
from reflexion_prompts import shipped_rubric

_EXPLORATION, _FEATURES = ("eda", "explor"), ("feature",)
_PREPROCESSING, _TRAINING = ("preprocess",), ("train", "model", "evaluat")
_STAGES = (*_EXPLORATION, *_FEATURES, *_PREPROCESSING, *_TRAINING)
_READS = {
    "post-feature-engineering": (*_EXPLORATION, *_FEATURES),
    "post-preprocessing": (*_FEATURES, *_PREPROCESSING),
    "post-training": _STAGES,
}


def _safe(name: str) -> str:
    is_plain = re.fullmatch(r"\w[\w .-]{0,59}", name) and name[-1] not in " ." and ".." not in name
    if not is_plain:
        raise ValueError(
            "becomes part of a file's name. Use up to 60 letters, digits, `-` and `_`, "
            "as in pre-deploy"
        )
    return name


SafeName = Annotated[str, AfterValidator(_safe)]


def rubric_for(gate: str) -> str:
    """The user's own `rubrics/<gate>.md`, beside config.toml, comes before the one that ships."""
    own = config_file().parent / "rubrics" / f"{gate}.md"
    return read_document(own) if own.is_file() else shipped_rubric(gate)


def reviewer_at(gate: str) -> str:
    return "ml-theory-advisor" if gate in _READS else "reviewer"


def reads(gate: str, report_name: str) -> bool:
    """A report is left out only if its name says that it is of a stage that the gate ignores."""
    words = re.findall(r"[a-z]+", report_name.lower())
    wanted = _READS.get(gate, _STAGES)
    return any(w.startswith(wanted) for w in words) or not any(w.startswith(_STAGES) for w in words)
