"""What has been asked for a session, and has yet to be done."""

from enum import StrEnum

from msgspec import Struct

from shake_core.model.settings import Settings


class Action(StrEnum):
    SHAKE = "shake"
    DEEP = "deep"
    UNDO = "undo"
    DISMISS = "dismiss"
    """Close a request that another tool left open in the log."""


class Request(Struct, frozen=True):
    action: Action
    settings: Settings = Settings()
    targets: dict[str, str] = {}
    """The checksum of each message that may change, by key."""
    refs: tuple[str, ...] = ()
    """For an undo, what to put back."""
    saved: int = 0
    """The estimate at the time of scheduling."""
    started: bool = False
    log: str = ""
    """Lets a plugin tell the session's request from that of a copy of its log."""
    automatic: bool = False
    deferred: str = ""
    """What the user has last been told about why it waits, so that they are told once."""

    @property
    def removes(self) -> bool:
        return self.action in (Action.SHAKE, Action.DEEP)
