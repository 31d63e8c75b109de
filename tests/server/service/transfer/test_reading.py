import csv
import io
import json
import tracemalloc
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflexion.service.transfer import formats
from reflexion.service.transfer.commands import read_file
from reflexion_store import ReflexionError

ROWS = [
    {
        "id": "T-1",
        "task": "Open the café",
        "error": 'Traceback:\n  File "a.py"\nKeyError: cost',
        "lesson": "Read the keys, then index; never guess.",
        "rootCause": "api_misuse",
        "confidence": 0.75,
        "cycle": 1200,
        "timestamp": "2026-02-03T10:15:00Z",
    },
    {
        "id": "T-2",
        "task": "Deploy",
        "error": "ECONNREFUSED",
        "lesson": "Wait for the database.",
        "rootCause": "race_condition",
        "confidence": 0.5,
        "cycle": 7,
        "timestamp": "2026-03-25T08:00:00Z",
    },
]


def table(delimiter=",", rows=ROWS):
    text = io.StringIO()
    writer = csv.DictWriter(text, ROWS[0], delimiter=delimiter, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


CSV = table()
LINES = "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in ROWS)
ARRAY = json.dumps(ROWS, indent=2)


def read(content, notes=None):
    data = content if isinstance(content, bytes) else content.encode()
    return list(read_file(io.BytesIO(data), [], [] if notes is None else notes))


def one(**row):
    [found] = read(json.dumps(row))
    return found


SAVED = {
    "array": ARRAY,
    "wrapped": json.dumps({"version": 2, "tags": ["a"], "reflections": ROWS}),
    "fenced": f"```json\n{ARRAY}\n```\n",
    "lines with blanks and a comment": "# exported\n" + LINES.replace("}\n", "}\n\n"),
    "joined files": "".join(f"\ufeff{line}" for line in LINES.splitlines(keepends=True)),
    "snake case": LINES.replace("rootCause", "root_cause"),
    "decomposed accents": unicodedata.normalize("NFD", LINES),
    "csv": CSV,
    "bom": CSV.encode("utf-8-sig"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "utf-16": table("\t").encode("utf-16"),
    "utf-16 with no mark": LINES.encode("utf-16-be"),
    "windows-1252": CSV.encode("cp1252"),
    "semicolons": "sep=;\n" + table(";").replace("0.75", "0,75").replace("1200", "1.200"),
    "header case": CSV.replace("rootCause", " Root Cause").replace("lesson", "LESSON"),
    "title": f"Lessons, by quarter\nError\n\n{CSV}",
    "blank rows": CSV.replace("T-2", "\n,,,,,,,\nT-2") + "\n\n",
    "repeated header": CSV.replace("T-2", CSV.partition("\n")[0] + "\nT-2"),
    "no last line feed": CSV.rstrip(),
    "percentages": CSV.replace("0.75", "75%").replace("api_misuse", "API misuse"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(content):
    rows = read(content)
    assert rows == read(LINES)
    assert (rows[0].task, rows[0].analysis.confidence) == ("Open the café", 0.75)


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-03-25 08:00",
        "2026-03-25T13:30:00+05:30",
        "2026/03/25 08:00:00 UTC",
        "25.03.2026 08:00",
        "3/25/2026 8:00 AM",
        "Wed, 25 Mar 2026 08:00:00 GMT",
        "Wed Mar 25 2026 10:00:00 GMT+0200 (Eastern European Time)",
        1774425600,
        1774425600000,
        "46106.333333",
    ],
)
def test_a_time_may_be_spelled_in_many_ways(spelling):
    assert one(lesson="x", timestamp=spelling).timestamp == datetime(2026, 3, 25, 8, tzinfo=UTC)


@pytest.mark.parametrize(("other", "month"), [("25/03/2026", 2), ("03/25/2026", 1)])
def test_the_other_dates_of_a_file_settle_an_ambiguous_one(other, month):
    assert read(f"lesson,date\nA,01/02/2026\nB,{other}\n")[0].timestamp.month == month


DAMAGED = [
    (LINES[:-20], "line 2: The file is cut off"),
    (ARRAY[:-2], "line 21: The file is cut off"),
    (LINES.encode()[: LINES.index("é") + 1], "unknown encoding. Save it as UTF-8"),
    ("lesson\nОшибка: файл не найден\n".encode("cp1251"), "Save it as UTF-8"),
    (LINES + "\0" * 50, "line 3: The file is damaged"),
    (LINES + '{"lesson": "x",}', "line 3: The JSON is damaged: a comma comes before"),
    ('[{"lesson": "x"},\n3]', "line 2: A row must be an object"),
    ("[" * 100_000, "line 1: The JSON is nested too deeply"),
    (ARRAY.replace("0.5", "7"), "line 12: `confidence`"),
    (CSV[: CSV.index("KeyError")], "line 2: The file is cut off, or a quote"),
    (CSV[: CSV.index("race_")], "line 5: The file is cut off after 5 of 8 cells"),
    ("task,lesson\nBuild,Pin, then build\n", "line 2: The row has 3 cells"),
    ("lesson,lesson\nA,B\n", "line 1: Two columns are named"),
    ("lesson,confidence\nA,-0.5\n", "line 2: `confidence`"),
    ("lesson,date\nA,01/02/2026\n", "line 2: '01/02/2026' may be day or month first"),
    ("lesson,date\nA,March\n", "line 2: 'March' is no time"),
    ("lesson,date\nA,2026-03-25 08:00 CST\n", "line 2: .* is no time"),
    ("name,age\nAda,36\n", "line 1: This is neither JSON nor a table"),
    ('{"leson": "x"}', "line 1: No row has a `lesson`.*leson"),
    (b"PK\x03\x04", "Save it as CSV"),
    (" \n", "The file is empty"),
]


@pytest.mark.parametrize(("content", "message"), DAMAGED, ids=[each[1] for each in DAMAGED])
def test_a_damaged_file_is_refused_with_its_cause_and_line(content, message):
    with pytest.raises(ReflexionError, match=message):
        read(content)


def outcome_of(content):
    try:
        return read(content)
    except ReflexionError as error:
        return str(error)


@pytest.mark.parametrize("size", [23, 24, 31, 64])
def test_a_file_reads_the_same_wherever_its_pieces_end(size, monkeypatch):
    one_line = json.dumps(ROWS * 3)
    files = [*SAVED.values(), *(content for content, _ in DAMAGED), one_line, f"{one_line[:-1]} 1]"]
    whole = list(map(outcome_of, files))
    monkeypatch.setattr(formats, "PIECE", size)
    assert list(map(outcome_of, files)) == whole
    assert f"Expecting ',' delimiter at column {len(one_line) + 1}" in whole[-1]


@pytest.mark.parametrize("write", [lambda rows: as_lines(rows), partial(table, ",")])
def test_a_large_file_of_lines_is_not_held_in_memory(write):
    file = io.BytesIO(write([ROWS[1] | {"error": "x" * 80_000}] * 500).encode())
    tracemalloc.start()
    rows = read_file(file, [], [])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(rows) == 500
    assert peak < 20e6, "half of the file"


@pytest.mark.parametrize(
    "reflection",
    [
        {"whatWorked": "What worked: Pairing. What to improve: Start sooner. Lesson: Ask early."},
        {"whatWorked": "Pairing.\n**Lesson:** Ask early.\nwhat to improve: Start sooner."},
        {"whatWorked": "Pairing. What to improve: Start sooner. Lesson (L12): Ask early."},
        {"whatWorked": "Pairing.", "whatToImprove": "Start sooner.", "lessonLearned": "Ask early."},
        "What worked: Pairing. What to improve: Start sooner. Lessons learned: Ask early.",
    ],
)
def test_a_rotation_entry_is_split_into_its_parts(reflection):
    entry = {"role": "qa", "cycle": 4, "action": "Triage", "reflection": reflection}
    [row] = read(json.dumps({"current_index": 3, "history": [entry]}))
    assert (row.role, row.cycle, row.task, row.outcome) == ("qa", 4, "Triage", "success")
    assert (row.what_worked, row.analysis.next_time_approach) == ("Pairing.", "Start sooner.")
    assert row.analysis.lesson == "Ask early."


def test_what_is_left_out_or_guessed_is_told():
    history = [
        {"action": "Idle"},
        {"reflection": {"outcome": "blocked", "whatWorked": "We learned a lesson: wait."}},
        {"reflection": {"outcome": "so-so", "whatWorked": "Lesson: Ask."}, "mood": "fine"},
    ]
    notes = []
    rows = read(json.dumps({"history": history}, indent=1), notes)
    assert [(row.outcome, row.analysis.lesson) for row in rows] == [
        ("failure", "We learned a lesson: wait."),
        ("partial", "Ask."),
    ]
    assert notes == [
        "Ignored these fields: mood.",
        "Skipped the rows with no lesson and no error, at line: 3.",
        "Read these outcomes as `partial`: so-so.",
    ]


@pytest.mark.parametrize(
    "fields",
    [
        {"analysis": {"id": 9, "lesson": "Pin it.", "confidence": 90}},
        {"analysis": "<lesson>Pin it.</lesson><confidence>0.9</confidence>"},
        {"analysis.lesson": "Pin it.", "analysis.confidence": "0.9"},
    ],
)
def test_an_analysis_may_be_nested(fields):
    row = one(error="E", **fields)
    assert (row.task_id, row.analysis.lesson, row.analysis.confidence) == (None, "Pin it.", 0.9)


def test_a_spreadsheets_error_is_no_value():
    assert read("lesson,confidence\nA,#DIV/0!\n") == read("lesson\nA\n")


FIELDS = ("error", "lesson", "confidence", "cycle", "timestamp")
PROSE = st.text(st.characters(categories=["L", "N", "P", "S", "Zs"], include_characters='\n\t",;|'))
CELLS = PROSE.map(lambda text: unicodedata.normalize("NFC", f"It {text}."))
ANY_ROWS = st.lists(
    st.fixed_dictionaries(
        {
            "error": CELLS,
            "lesson": CELLS,
            "confidence": st.integers(0, 100).map(lambda percent: percent / 100),
            "cycle": st.integers(0, 2**31 - 1),
            "timestamp": st.datetimes(timezones=st.just(UTC)).map(datetime.isoformat),
        }
    ),
    min_size=1,
    max_size=3,
)


def as_lines(rows):
    return "\n".join(json.dumps(row, ensure_ascii=False) for row in rows)


WRITERS = [as_lines, json.dumps, *(partial(table, delimiter) for delimiter in ",;\t|")]


@given(
    ANY_ROWS,
    st.sampled_from(WRITERS),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
def test_any_rows_read_back_from_any_format_and_encoding(rows, write, line_end, encoding):
    found = read(write(rows).replace("\n", line_end).encode(encoding))
    assert [
        (e.error, e.analysis.lesson, e.analysis.confidence, e.cycle, e.timestamp.isoformat())
        for e in found
    ] == [tuple(row[name] for name in FIELDS) for row in rows]


@given(st.sampled_from([LINES, ARRAY]), st.data())
def test_json_that_is_cut_anywhere_never_gives_part_of_a_row(text, data):
    whole = text.encode()
    with suppress(ReflexionError):
        rows = read(whole[: data.draw(st.integers(0, len(whole)))])
        assert rows == read(whole)[: len(rows)]


NAMES = st.sampled_from([*ROWS[0], "analysis", "reflection", "history", "whatWorked", "outcome"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.text("0129-/:.T+ Z"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=5),
    max_leaves=8,
)


@st.composite
def spliced(draw):
    data = draw(st.sampled_from([CSV, LINES, ARRAY])).encode(draw(st.sampled_from(["u8", "u16"])))
    start = draw(st.integers(0, len(data)))
    return data[:start] + draw(st.binary(max_size=4)) + data[start + draw(st.integers(0, 400)) :]


@settings(max_examples=150)
@given(
    st.binary()
    | spliced()
    | st.dictionaries(NAMES, VALUES).map(lambda row: json.dumps({"lesson": "x"} | row))
)
def test_any_file_gives_rows_or_an_error_of_ours(content):
    with suppress(ReflexionError):
        assert all(row.analysis or row.error for row in read(content))
