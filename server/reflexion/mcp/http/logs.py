"""Logs as JSON, a line for each event, with no token, argument or password in them."""

import json
import logging
import os
import traceback
from datetime import UTC, datetime

from reflexion_store.redaction import redact, secrets_of

TRUSTED = ("reflexion", "uvicorn", "psycopg", "py.warnings")
"""Other libraries may quote a request, so of their messages only the source is kept."""


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": _message(record),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's text often quotes the value that caused it.
            frames = traceback.extract_tb(error.__traceback__)
            line["exception"] = type(error).__name__
            line["trace"] = [f"{each.filename}:{each.lineno} in {each.name}" for each in frames]
        return json.dumps({name: value for name, value in line.items() if value is not None})


def log_as_json() -> None:
    """To stderr. REFLEXION_LOG sets the level of our own lines, and no library's."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    level = os.environ.get("REFLEXION_LOG", "").upper()
    logging.getLogger("reflexion").setLevel(logging.getLevelNamesMapping().get(level, logging.INFO))


def _message(record: logging.LogRecord) -> str:
    if not record.name.startswith(TRUSTED):
        return f"A message from {record.funcName}, line {record.lineno}, was withheld."
    if not record.args and hasattr(record, "fields"):
        return str(record.msg)
    return redact(record.getMessage(), known=secrets_of(os.environ))
