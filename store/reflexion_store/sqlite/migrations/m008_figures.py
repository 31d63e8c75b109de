"""Indexes that answer the figures without reading whole rows."""

from sqlite_utils import Database


def apply(db: Database) -> None:
    pass
