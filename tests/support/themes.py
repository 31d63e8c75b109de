"""Reflections that share a theme, and some that do not."""

from tests.support.samples import analysis

MIGRATIONS = [
    f"Run database migrations inside a transaction {ending}."
    for ending in (
        "so that a failure rolls back",
        "before every deploy",
        "to keep the schema whole",
        "on staging first",
        "and check the rollback",
        "even for small changes",
        "with a lock timeout",
        "when columns are renamed",
        "after taking a backup",
        "in every environment",
        "during a release",
        "whenever indexes change",
    )
]
UNRELATED = [
    "Quote shell variables that may hold spaces.",
    "Close the browser after a screenshot.",
    "Ask for the currency before formatting money.",
]


def migration_error(number):
    return f"OperationalError: table ledger_{'abcdefghijkl'[number]} was left half altered"


def remember_theme(memory, start=0, stop=5, **options):
    """Returns the last result. Roles alternate, so the pattern is cross-role."""
    for number in range(start, stop):
        result = memory.generate(
            f"Migrate step {number}",
            migration_error(number),
            analysis=analysis(MIGRATIONS[number]),
            role=("engineering", "qa")[number % 2],
            **options,
        )
    return result


def remember_unrelated(memory):
    for lesson in UNRELATED:
        memory.generate(lesson, what_worked=lesson)


def forget_what_was_mined(store):
    store.surveys.delete([each.id for each in store.surveys.all()])
