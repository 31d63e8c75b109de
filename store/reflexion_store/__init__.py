"""Records, their storage, and the rows of the search's index."""

from reflexion_store.errors import InvalidInput, NotFound, ReflexionError, StoreError
from reflexion_store.store import Store, open_store

__all__ = ["InvalidInput", "NotFound", "ReflexionError", "Store", "StoreError", "open_store"]
