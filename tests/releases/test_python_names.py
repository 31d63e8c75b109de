"""The Python names that a release's docs showed keep working."""

import inspect
import pkgutil
from pathlib import Path

import pytest

from tests.support.surface import methods, request_of

LINES = Path(__file__).with_name("python_names.txt").read_text().splitlines()[1:]


def parts_of(member):
    """A class's fields and properties, or a function's arguments."""
    if inspect.isclass(member):
        return {*getattr(member, "model_fields", ()), *dir(member)}
    request = request_of(member) if member in methods().values() else None
    return {*inspect.signature(member).parameters, *(request.model_fields if request else ())}


@pytest.mark.parametrize("line", LINES, ids=lambda line: line.split()[0])
def test_a_documented_name_remains_with_its_arguments_or_fields(line):
    name, *parts = line.split()
    assert set(parts) - parts_of(pkgutil.resolve_name(name)) == set()
