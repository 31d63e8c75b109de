"""Memos, which are of no use once their conversation is long over."""

from datetime import datetime

from reflexion_store.records import Memo
from reflexion_store.sql import Where
from reflexion_store.tables.table import Table


class Memos(Table[Memo]):
    def expire(self, before: datetime) -> int:
        return self._delete(Where().also("created_at < ?", before))
