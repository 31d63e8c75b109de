"""Turns a file's entries into rows: a failure, a lesson, or both."""

import pickle
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from tempfile import SpooledTemporaryFile
from typing import Annotated, Generic, TypeVar
from weakref import finalize

from dateutil import parser
from pydantic import BeforeValidator, Field, field_validator

from reflexion.service.base.arguments import Arguments, Cycle, Label, Text, as_list, from_json_text
from reflexion.service.base.workspace import MAX_PROJECT_LENGTH
from reflexion.service.lessons.generate import Findings
from reflexion.service.transfer.formats import RawRow, Unreadable, field_named, remarks, squash
from reflexion.text.regex import regex
from reflexion_prompts.replies import parse_analysis, stated_root_cause
from reflexion_store.records import Outcome

_OUTCOMES = {
    word: outcome
    for outcome, words in {
        Outcome.SUCCESS: "success successful succeeded pass passed ok done completed true",
        Outcome.PARTIAL: "partial partialsuccess mixed incomplete",
        Outcome.FAILURE: "failure fail failed error blocked false",
    }.items()
    for word in words.split()
}
_NO_VALUE = regex(r"(?i)|null|nan|none|#?n/?a|\\n|[-–—]|#(?:div/0|value|ref|num|name)[!?]")
_ACCENTED = regex(r"(?s).?[^\0-\x7f]{1,500}")

# In lower case, a label counts only where a sentence starts: "learned the lesson: ..." is prose.
_LABEL = regex(
    r"(?:^|(?<=[.!?;|\n])\s{0,4}|\*\*|\b(?=[WL]))"
    r"(?i:(?P<what_worked>what worked)|(?P<next_time_approach>what to improve)"
    r"|(?P<lesson>lessons?(?: learn(?:ed|t))?))(?: ?\(?L\d{1,6}\)?)?(?:\*\*)? ?:(?:\*\*)?"
)

_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_SPREADSHEET_DAYS = range(20_000, 80_000)
_NUMBER = regex(r"\d{1,19}(?:[.,]\d+)?")
_YEAR_LAST = regex(r"(\d\d?)([/.-])(\d\d?)\2\d\d")

IN_MEMORY_BYTES = 4 * 2**20

Fields = dict[str, object]
T = TypeVar("T")


class Pile(Generic[T]):
    """Filled, and then read in order. A large one is kept in a temporary file that has no name."""

    def __init__(self) -> None:
        self._file, self._count = SpooledTemporaryFile(IN_MEMORY_BYTES), 0  # noqa: SIM115
        finalize(self, self._file.close)

    def append(self, item: T) -> None:
        self._file.write(pickle.dumps(item))
        self._count += 1

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[T]:
        self._file.seek(0)
        for _ in range(self._count):
            yield pickle.load(self._file)


class Row(Arguments):
    task_id: Label | None = None
    task: Text = ""
    error: Text = ""
    stack_trace: Text = ""
    code: Text = ""
    previous_attempts: Annotated[list[Text], Field(max_length=100), BeforeValidator(as_list)] = []
    command: Text = ""
    exit_code: int | None = Field(None, ge=-(2**31), lt=2**32)
    analysis: Findings | None = None
    what_worked: Text = ""
    role: Label | None = None
    project: Text | None = Field(None, max_length=MAX_PROJECT_LENGTH)
    cycle: Cycle | None = None
    outcome: Outcome
    state: Label | None = None
    timestamp: datetime | None = None
    failure_id: Label | None = None
    occurrence_id: Label | None = None

    @field_validator("cycle", "exit_code", mode="before")
    @classmethod
    def _as_a_spreadsheet_shows_it(cls, value: object) -> object:
        if isinstance(value, str) and re.fullmatch(r"\d{1,3}(?:[,.' \xa0\u202f]\d{3})++", value):
            return re.sub(r"\D", "", value)
        return value.replace(",", ".").replace("−", "-") if isinstance(value, str) else value


def read_rows(entries: Iterable[RawRow], notes: list[str]) -> Pile[Row]:
    """Every row, or `Unreadable` for the first bad one."""
    unknown: dict[str, None] = {}
    named = Pile[tuple[int, Fields]]()
    for entry in entries:
        try:
            named.append((entry.line, _fields(entry, unknown)))
        except RecursionError:
            raise Unreadable(entry.line, "The JSON is nested too deeply") from None
    times = _Times(str(fields["timestamp"]) for _, fields in named if "timestamp" in fields)
    rows, empty = Pile[Row](), []
    odd_outcomes: dict[str, None] = {}
    for line, fields in named:
        _settle_substance(fields)
        if "error" not in fields and "analysis" not in fields:
            empty.append(line)
            continue
        said = str(fields.get("outcome", ""))
        if said and squash(said) not in _OUTCOMES:
            odd_outcomes[said[:40]] = None
        fields["outcome"] = _outcome(said, fields)
        rows.append(_row(line, fields, times))
    if empty and not rows:
        hints = remarks({"Unknown fields": unknown})
        raise Unreadable(empty[0], " ".join(["No row has a `lesson` or an `error`.", *hints]))
    notes += remarks(
        {
            "Ignored these fields": unknown,
            "Skipped the rows with no lesson and no error, at line": empty,
            "Read these outcomes as `partial`": odd_outcomes,
        }
    )
    return rows


class _Times:
    """Reads one file's times. A date such as 25/12/2026 settles how its 01/02/2026 is meant."""

    def __init__(self, texts: Iterable[str]) -> None:
        dates = [date for text in texts if (date := _YEAR_LAST.match(text))]
        day_first = any(int(date[1]) > 12 or date[2] == "." for date in dates)
        month_first = any(int(date[3]) > 12 for date in dates)
        self._day_first = None if day_first == month_first else day_first

    def read(self, text: str) -> datetime:
        """Raises ValueError, with a reason for the user."""
        date = _YEAR_LAST.match(text)
        if date and self._day_first is None:
            first, second = int(date[1]), int(date[3])
            if first != second and max(first, second) <= 12:
                raise ValueError(f"{text[:40]!r} may be day or month first. Write YYYY-MM-DD")
        try:
            moment = _parse_time(text, day_first=bool(date and self._day_first))
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        except (ValueError, ArithmeticError, OSError):
            raise ValueError(f"{text[:40]!r} is no time. Write 2026-12-25T09:30:00Z") from None


def _fields(entry: RawRow, unknown: dict[str, None]) -> Fields:
    """The values that are filled in, under our names, with nested ones brought to the top."""
    fields = _renamed(entry.values, unknown)
    for name in ("analysis", "reflection"):
        match from_json_text(fields.pop(name, None)):
            case None:
                continue
            case dict() as nested:
                inner = _renamed({k: v for k, v in nested.items() if k != "id"}, unknown)
            case str() as reply if analysis := parse_analysis(reply):
                inner = analysis.model_dump(by_alias=False)
                inner["root_cause"] = stated_root_cause(reply)  # So that an unknown one is noted.
            case str() as prose:
                inner = {**_split_prose(prose, unlabelled="lesson")}
            case _:
                raise Unreadable(entry.line, f"`{name}` must be an object or text")
        fields = inner | fields
    if isinstance(prose_of_success := fields.get("what_worked"), str):
        del fields["what_worked"]
        fields = {**_split_prose(prose_of_success, unlabelled="what_worked"), **fields}
    return fields


def _renamed(values: Mapping[str, object], unknown: dict[str, None]) -> Fields:
    fields: Fields = {}
    for name, given in values.items():
        # A table has no nesting, so it spells `analysis.lesson`.
        field = field_named(re.sub(r"(?i)^(?:analysis|reflection)\.(?!id$)", "", name))
        value = _composed(given.strip()) if isinstance(given, str) else given
        if field is None:
            unknown[name[:40]] = None
        elif not _is_blank(value) and (field not in fields or squash(name) == squash(field)):
            fields[field] = value
    return fields


def _composed(text: str) -> str:
    """In pieces, since sorting an endless run of accents takes quadratic time."""
    if text.isascii():
        return text
    return _ACCENTED.sub(lambda piece: unicodedata.normalize("NFC", piece[0]), text)


def _is_blank(value: object) -> bool:
    if isinstance(value, str | float):
        return bool(_NO_VALUE.fullmatch(str(value)))
    return value is None


def _settle_substance(fields: Fields) -> None:
    """A stack trace can stand for the error and, where nothing failed, advice for the lesson."""
    if "error" not in fields and "stack_trace" in fields:
        fields["error"] = fields.pop("stack_trace")
    findings = {name: fields.pop(name) for name in Findings.model_fields if name in fields}
    if "confidence" in findings:
        findings["confidence"] = _confidence(findings["confidence"])
    advice = fields.get("what_worked") or findings.get("next_time_approach")
    if advice and "error" not in fields:
        findings.setdefault("lesson", advice)
    if "lesson" in findings:
        fields["analysis"] = findings


def _confidence(value: object) -> object:
    """85 is a percentage, as text or as a number. Text is read leniently, so a sign is not."""
    text = unicodedata.normalize("NFKC", str(value)[:100])
    if text.startswith(("-", "−")):
        return -1
    return value if isinstance(value, int | float) and value <= 1 else text


def _outcome(said: str, fields: Fields) -> Outcome:
    if said:
        return _OUTCOMES.get(squash(said), Outcome.PARTIAL)
    return Outcome.SUCCESS if "what_worked" in fields and "error" not in fields else Outcome.FAILURE


def _row(line: int, fields: Fields, times: _Times) -> Row:
    try:
        if "timestamp" in fields:
            fields["timestamp"] = times.read(str(fields["timestamp"]))
        return Row.parse(fields)
    except ValueError as error:
        raise Unreadable(line, str(error).replace("`analysis.", "`")) from None


def _split_prose(text: str, *, unlabelled: str) -> dict[str, str]:
    """Each labelled part under its field's name, and what comes before them under `unlabelled`."""
    labels: dict[str, re.Match[str]] = {}
    for label in _LABEL.finditer(text):
        labels.setdefault(str(label.lastgroup), label)
    ends = [*(label.start() for label in labels.values()), len(text)]
    parts = {unlabelled: text[: ends[0]].strip()}
    for (field, label), end in zip(labels.items(), ends[1:], strict=True):
        parts[field] = f"{parts.get(field, '')} {text[label.end() : end].strip()}".strip()
    return {field: part for field, part in parts.items() if part}


def _parse_time(text: str, *, day_first: bool) -> datetime:
    if _NUMBER.fullmatch(text) and len(text) not in (8, 14):  # Those are 20261225 and its time.
        return _time_from_number(float(text.replace(",", ".")))
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if len(text) > 100:
        raise ValueError(text)
    # dateutil reads `GMT+2` the POSIX way, as two hours west, which no person means.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", " ", text).partition(" (")[0]
    # It also fills in what is missing from a default, so two defaults tell whether anything was.
    first, second = (
        parser.parse(text, default=default, dayfirst=day_first, tzinfos=_zone)
        for default in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))
    )
    if first != second:
        raise ValueError(text)
    return first


def _time_from_number(number: float) -> datetime:
    if int(number) in _SPREADSHEET_DAYS:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    if number < 1e8:
        raise ValueError(number)
    while number > 1e11:  # Milliseconds, microseconds or nanoseconds.
        number /= 1000
    return datetime.fromtimestamp(number, UTC)


def _zone(name: str | None, offset_s: int | None) -> timezone:
    if name and offset_s is None:  # `CST` and `IST` each stand for several zones.
        raise ValueError(name)
    return timezone(timedelta(seconds=offset_s or 0))
