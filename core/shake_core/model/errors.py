"""The two ways a call can fail, split by whose fault it is."""

from shake_core.model.language import tr


class ShakeError(Exception):
    """Base of every expected failure. The message is fit to show to a user as it is."""


class LogError(ShakeError):
    """The log is damaged, unknown or too new."""


class Refused(ShakeError):
    """The call cannot be carried out as asked, or not now."""


class Held(Refused):
    """The log cannot be written for now: the host has the session, or has unfinished business in it."""


class Unconfirmed(ShakeError):
    """The change is on disk, but the host may have read the log just before it."""


def explain(error: BaseException) -> str:
    """Any failure as a sentence for a user."""
    if isinstance(error, ShakeError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}."
    return tr(
        "Unexpected {kind}: {error}. This is a bug in shake; please report it.",
        kind=type(error).__name__,
        error=error,
    )
