"""Sentences in the user's language. JSON keys, refs and all that the model reads stay in English."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol


class Catalogue(Protocol):
    """What `gettext` loads."""

    def gettext(self, message: str, /) -> str: ...
    def ngettext(self, singular: str, plural: str, count: int, /) -> str: ...


_catalogue: Catalogue | None = None
_for_the_model = ContextVar("for_the_model", default=False)


def use_catalogue(catalogue: Catalogue | None) -> None:
    """Translate from now on, in the whole process. None means English."""
    global _catalogue
    _catalogue = catalogue


@contextmanager
def in_english() -> Iterator[None]:
    """For work whose sentences go to the model."""
    token = _for_the_model.set(True)
    try:
        yield
    finally:
        _for_the_model.reset(token)


def tr(message: str, /, **values: object) -> str:
    """The message in the user's language, with its `{names}` filled in."""
    if _catalogue and not _for_the_model.get():
        message = _catalogue.gettext(message)
    return message.format(**values) if values else message


def tr_count(singular: str, plural: str, count: int, /, **values: object) -> str:
    """Like `tr`, for a message that has `{count}` in it."""
    if _catalogue and not _for_the_model.get():
        message = _catalogue.ngettext(singular, plural, count)
    else:
        message = singular if count == 1 else plural
    return message.format(count=f"{count:,}", **values)


def tr_later(message: str, /) -> str:
    """Mark a constant for the catalogue. It goes through `tr` where it is shown."""
    return message
