"""The messages that a host would send next, in a form that names no host."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from shake_core.model.records import JsonPath
from shake_core.model.text import checksum
from shake_core.model.usage import Usage


class Role(StrEnum):
    SYSTEM = "system"
    """System and developer messages, and text that the host injects in the user's role."""
    USER = "user"
    ASSISTANT = "assistant"
    TOOL = "tool"


class PartKind(StrEnum):
    TEXT = "text"
    THINKING = "thinking"
    WITHHELD = "withheld"
    """Thinking, or an image, that the record holds but the host no longer sends."""
    CALL = "call"
    IMAGE = "image"
    OTHER = "other"


class Mark(StrEnum):
    """What shake has done to a message."""

    SHAKEN = "shaken"
    RESTORED = "restored"
    DIGEST = "digest"
    CONTROL = "control"


class Binding(StrEnum):
    """What a provider does with a reply's thinking once the history before it has been edited."""

    FREE = "free"
    """It takes the thinking as before."""
    REJECTED = "rejected"
    """It refuses the request, so the thinking has to leave with the edit."""
    DROPPED = "dropped"
    """It silently leaves the thinking out."""


class Flight(StrEnum):
    """Why the agent still needs a message as it is, whatever its age."""

    JOB = "job"
    """It holds the handle of a job that is still running."""
    TOOLS = "tools"
    """It loads tools."""
    STATE = "state"
    """The host or an extension keeps state in it."""


class Media(Struct, frozen=True, gc=False):
    """The size of an image in pixels, or of a document in pages. Zero means not known."""

    width: int = 0
    height: int = 0
    pages: int = 0


class Thinking(StrEnum):
    """How the host takes out thinking that the provider would reject after an edit."""

    KEEP = "keep"
    DROP_ALL = "drop-all"
    DROP_LATER = "drop-later"
    """Thinking after the first edit has to leave."""
    BLOCKS = "blocks"
    """It has to leave and cannot, so no edit may come before it."""


class Part(Struct, frozen=True, gc=False):
    kind: PartKind
    text: str
    """What the model reads. For a call, its arguments; for an image, nothing."""
    record: str
    """The key of the record that holds it."""
    path: JsonPath
    """Where in that record it lies."""
    name: str = ""
    """A call's tool, an image's media type, or the type of another block."""
    call_id: str = ""
    media: Media | None = None
    sealed: int = 0
    """For thinking, the length of its signature or its encrypted form."""
    dormant: "Part | None" = None
    """For thinking that is withheld only while another model is in use, what its own model would get."""


class Message(Struct, frozen=True, gc=False):
    key: str
    """Names the message within its session, from one reading to the next."""
    role: Role
    parts: tuple[Part, ...]
    call_id: str = ""
    """For a tool result, the call that it answers."""
    error: bool = False
    mark: Mark | None = None
    refs: tuple[str, ...] = ()
    """The fragments whose refs stand in this message."""
    carried: tuple[str, ...] = ()
    """For a digest, the fragments whose refs stand in what it folded."""
    excerpt: bool = False
    """An assistant reply that the host sends in the user's role."""
    editable: bool = True
    foldable: bool = True
    barrier: bool = False
    """A record that is no message, and must stay, lies just before this one."""
    binding: Binding = Binding.FREE
    """For a reply, by the model that wrote it, since the user may switch back to that model."""
    flight: Flight | None = None
    fixed_calls: tuple[str, ...] = ()
    """For a reply, the ids of the calls that a provider would not take under another tool's name."""
    usage: Usage | None = None
    """For a reply, the request that it answered."""

    @property
    def records(self) -> list[str]:
        """The keys of the records that make it up. Where a record holds several, their keys end in `#n`."""
        return list(dict.fromkeys([self.key.partition("#")[0], *(part.record for part in self.parts)]))

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if part.kind is PartKind.TEXT)

    def for_another_model(self) -> "Message":
        """Thinking goes only to the model that wrote it. It is sent again if the user switches back."""
        if not any(part.kind is PartKind.THINKING for part in self.parts):
            return self
        parts = (
            Part(PartKind.WITHHELD, "", part.record, part.path, dormant=part)
            if part.kind is PartKind.THINKING
            else part
            for part in self.parts
        )
        return replace(self, parts=tuple(parts))

    def checksum(self) -> str:
        return checksum("\0".join(f"{part.kind}:{part.text}" for part in self.parts))


class Traits(Struct, frozen=True):
    """What the rules must know about how a host carries a shake."""

    thinking: Thinking = Thinking.KEEP
    excerpt_marker: str = ""
    """Opens an edited reply, where the host can only bring it back in the user's role."""
    notes: tuple[str, ...] = ()
    """Messages that the host needs added around placeholders."""
    unfolds: bool = True
    """Whether folded steps can be put back."""
    digest_notes: tuple[str, ...] = ()
    """What the host needs added to each digest, such as the arguments of the call that it answers."""
    digest_needs_result: bool = False
    """Whether it can add those only by turning a folded call, with its successful result, into them."""
    digest_needs_reply: bool = False
    """Whether it can add those only to a fold that lies between a prompt and a later reply."""
    stand_in_reply: str = ""
    """What the host puts in the model's mouth when the context ends in a digest."""
    silent_folds: bool = False
    """Whether steps can be folded with nothing sent in their place."""
    edits_prompts: bool = False
    """Whether a paste or an image can be taken out of the user's own message."""


class Context(Struct, frozen=True):
    messages: Sequence[Message]
    calls: Sequence[Part | None]
    """For each message, the call that it answers."""
    traits: Traits = Traits()
    usage: int | None = None
    """The last size on record, which the host's meter goes by. shake may have written it."""
    model: str = ""
    """The model that the next request would go to."""
    window: int | None = None
    """That model's context window, if the log tells."""
    epoch: int = 0
    """How often the history has been rewritten, by a compaction, a shake or an undo."""
    cwd: str = ""
    """The project's folder."""
    warmed: int = 0
    """When the host last kept the cache warm without a reply, in milliseconds since the epoch."""

    @classmethod
    def of(
        cls, messages: Sequence[Message], traits: Traits, usage: int | None = None, **facts: Any
    ) -> "Context":
        # Some providers reuse call ids from turn to turn, so a result answers the latest call with its id.
        latest: dict[str, Part] = {}
        calls = []
        for message in messages:
            calls.append(latest.get(message.call_id) if message.role is Role.TOOL else None)
            if message.role is Role.ASSISTANT:
                for part in message.parts:
                    if part.kind is PartKind.CALL:
                        latest[part.call_id] = part
        return cls(messages, calls, traits, usage, **facts)
