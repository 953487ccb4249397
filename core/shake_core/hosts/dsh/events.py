"""The message that a DSH event carries, in any format from v0 to v4."""

import re

from shake_core.model.context import Binding, Flight, Mark, Media, Message, Part, PartKind, Role
from shake_core.model.families import binding_of
from shake_core.model.records import JsonPath, Record, as_text, string
from shake_core.model.usage import Usage

# The `source.kind` of the messages that shake writes.
CONTROL = "dsh-shake-control"
EXCERPT = "dsh-shake-excerpt"
RESTORED = "shake-restored"
DIGEST = "shake-digest"
PROMPT = "shake-prompt"
BLANK = "shake-blank"

_MARKS = {CONTROL: Mark.CONTROL, EXCERPT: Mark.SHAKEN, RESTORED: Mark.RESTORED, DIGEST: Mark.DIGEST}

# DSH sets no error flag on a command that fails. Its shell and job tools end the text with one of these.
_FAILURE = re.compile(
    r"^\[(?:(?:exit code:|Command finished with exit code|shell exited: code) -?[1-9]\d*"
    r"|(?:shell )?killed by signal: \w+|timed out after \d+ms"
    r"|status: (?:failed[^\]\n]*|\w+, exit code: -?[1-9]\d*))\]$",
    re.MULTILINE,
)
_FAILURE_REACH = 800
"""How far from the end that line may lie: DSH puts a note after a result that it has cut short."""


def body_of(event: Record) -> Record:
    body: Record = event["data"].get("message", event["data"])
    return body


def source_kind(event: Record) -> str:
    return string(body_of(event).get("source", {}).get("kind", "user"))


def result_of(event: Record) -> Message:
    key, body, path = str(event["seq"]), body_of(event), _content_path(event)
    if body["content"] and body["content"][0]["type"] == "tool-result":  # Before v4, one block wrapped it.
        body, path = body["content"][0], (*path, 0, "content")
    parts = _parts(body["content"], key, path)
    failed = bool(body.get("isError") or (parts and _reports_failure(parts[-1].text)))
    return Message(key, Role.TOOL, parts, string(body.get("toolCallId") or body["callId"]), failed)


def reply_of(event: Record, requested_model: str, epoch: int) -> Message:
    key, body = str(event["seq"]), body_of(event)
    source = body.get("source", {})
    replay = source.get("replayState") or {}
    model = string(source.get("model", requested_model))
    return Message(
        key,
        Role.ASSISTANT,
        _parts(body["content"], key, _content_path(event), replay.get("blocks")),
        binding=_binding(model, replay.get("response", {})),
        usage=_usage(event, model, epoch),
    )


def input_of(event: Record) -> Message:
    """A message of the user's, of DSH's own or of shake's."""
    key, source = str(event["seq"]), source_kind(event)
    parts = _parts(body_of(event)["content"], key, _content_path(event))
    if source == DIGEST and event["data"]["source"].get("silent"):
        parts = (Part(PartKind.WITHHELD, "", key, _content_path(event)),)
    if event["type"] == "user/message" and (source in ("user", PROMPT) or source in _MARKS):
        return Message(key, Role.USER, parts, mark=_MARKS.get(source), excerpt=source in (EXCERPT, RESTORED))
    loads_tools = any(part.name == "tool-addition" for part in parts)
    return Message(key, Role.SYSTEM, parts, flight=Flight.TOOLS if loads_tools else None)


def _reports_failure(text: str) -> bool:
    end = text[-_FAILURE_REACH:]
    return "[" in end and _FAILURE.search(end) is not None


def _binding(model: str, response: Record) -> Binding:
    binding = binding_of(model, anthropic_api=response.get("api") == "anthropic-messages")
    # DSH logs this level for exactly the models whose stale thinking it asks Anthropic to drop.
    if binding is Binding.REJECTED and "providerThinkingLevel" in response:
        return Binding.DROPPED
    return binding


def _usage(event: Record, model: str, epoch: int) -> Usage | None:
    counts = event["data"].get("usage") or {}
    read, written = counts.get("cacheReadTokens") or 0, counts.get("cacheWriteTokens") or 0
    if not (sent := (counts.get("inputTokens") or 0) + read + written):
        return None
    output, reasoning = counts.get("outputTokens") or 0, counts.get("reasoningTokens")
    return Usage(
        model,
        int(event["time"]),
        int(sent),
        int(output),
        epoch,
        read,
        written,
        None if reasoning is None else int(reasoning),
    )


def _content_path(event: Record) -> JsonPath:
    return ("data", "message", "content") if "message" in event["data"] else ("data", "content")


def _parts(
    content: list[Record], key: str, path: JsonPath, replayed: list[Record] | None = None
) -> tuple[Part, ...]:
    """`replayed` has, for each block of a reply, what the provider needs back with it."""
    parts = []
    for index, block in enumerate(content):
        kind = block["type"]
        if kind == "text":
            parts.append(Part(PartKind.TEXT, string(block["text"]), key, (*path, index, "text")))
        elif kind == "reasoning":
            state = replayed[index] if replayed and len(replayed) == len(content) else {}
            sealed = len(state.get("thinkingSignature") or state.get("signature") or "")
            text = string(block["text"])
            parts.append(Part(PartKind.THINKING, text, key, (*path, index, "text"), sealed=sealed))
        elif kind == "tool-call":
            arguments, name, call_id = string(block["arguments"]), string(block["name"]), string(block["id"])
            parts.append(Part(PartKind.CALL, arguments, key, (*path, index, "arguments"), name, call_id))
        elif kind == "image":
            parts.append(_image(block, key, (*path, index)))
        else:
            parts.append(Part(PartKind.OTHER, as_text(block), key, (*path, index), string(kind)))
    return tuple(parts)


def _image(block: Record, key: str, path: JsonPath) -> Part:
    attachment = block.get("attachment", {})
    size = Media(int(attachment.get("width", 0)), int(attachment.get("height", 0)))
    kind = PartKind.WITHHELD if block.get("offloaded") else PartKind.IMAGE
    return Part(kind, "", key, path, string(attachment.get("mediaType", "image")), media=size)
