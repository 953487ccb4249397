"""What an operation reports."""

from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct


class Result(StrEnum):
    NOTHING = "nothing"
    SCHEDULED = "scheduled"
    PENDING = "already-pending"
    CANCELLED = "cancelled"
    APPLIED = "applied"
    UNDONE = "undone"


class Outcome(Struct, frozen=True, rename="camel"):
    result: Result
    message: str
    saved_tokens: int = 0
    refs: Sequence[str] = ()
    """The fragments removed, or put back."""
