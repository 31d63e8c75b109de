"""The search's own tables."""

from sqlite_utils import Database


def apply(db: Database) -> None:
    entries = db.table("search_entries").create(
        {
            "number": int,
            "subject_id": str,
            "document_id": str,
            "project": str,
            "role": str,
            "root_cause": str,
            "confidence": float,
            "state": str,
            "error_key": int,
            "task_key": int,
            "model": str,
        },
        pk="number",
    )
    entries.create_index(["subject_id", "error_key"])
    entries.create_index(["project"])
    entries.create_index(["model"])

    db.table("search_profiles").create(
        {"number": int, "statement": str, "lesson": str, "terms": bytes}, pk="number"
    )
    db.table("search_vectors").create({"number": int, "vector": bytes}, pk="number")
    db.table("search_signatures").create(
        {"number": int, "signature": str, "document_id": str}, pk=("number", "signature")
    ).create_index(["signature", "number"])

    db.table("search_counter").insert({"last_number": 0})
    db.table("search_rarity").insert(
        {"revision": "", "last_number": 0, "entries": 0, "counts": b""}
    )

    # Ranking happens elsewhere, so the index keeps no text, positions or lengths.
    db.execute(
        "CREATE VIRTUAL TABLE search_terms USING "
        "fts5(terms, content='', detail=none, columnsize=0, tokenize=ascii)"
    )
    # An id is never reused, so that a process can read just the rows that it has not seen.
    db.execute(
        "CREATE TABLE search_signs (id INTEGER PRIMARY KEY AUTOINCREMENT, "
        "number INTEGER NOT NULL UNIQUE, model TEXT NOT NULL, signs BLOB NOT NULL)"
    )
