"""What a store of release 0.1.0 needs once, beside the rereading of its failures.

Each step changes nothing when it is run again.
"""

import hashlib

from reflexion.service.base.identity import usual_name
from reflexion.service.base.workspace import EVERY_PROJECT
from reflexion_store import Store
from reflexion_store.records import Bookmark, now


def rename_projects(store: Store) -> None:
    """Give today's name to each project that was named for another URL of its repository.

    If both names hold records, the old one becomes an alias: it is read, and can be merged.
    """
    for old in store.projects.counts():
        if (name := usual_name(old)) == old:
            continue
        with store.transaction():
            if alias := store.projects.look_up([name])[name].alias:
                name = alias.project
            if name != old:
                if not store.projects.is_used(name):
                    store.projects.move(old, name)
                store.projects.point(old, at=name)


def bookmark_conversations(store: Store) -> None:
    """Keep `learn` from replaying what that release's hooks saw. They left memos, not bookmarks."""
    pages = store.memos.pages(project=None)
    for conversation in {memo.conversation for page in pages for memo in page}:
        key = f"b_{hashlib.sha256(conversation.encode(errors='replace')).hexdigest()[:24]}"
        if not store.bookmarks.get(key):
            heard = f"all@{now().timestamp():.0f} "
            store.bookmarks.put(Bookmark(id=key, project=EVERY_PROJECT, heard=heard))
