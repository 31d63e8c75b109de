"""Errors that a user can act on. Each message says what happened and what to do next."""


class ReflexionError(Exception):
    """The base of every error that Reflexion raises on purpose."""


class InvalidInput(ReflexionError, ValueError):
    """An argument, a setting or a file is not acceptable."""


class NotFound(ReflexionError, LookupError):
    """No record has this id."""


class StoreError(ReflexionError):
    """The database cannot be read or written. Whatever was being written is not saved."""
