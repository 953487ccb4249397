"""A request to a model as one flat list, whichever API it was sent to."""

import json
import re
from typing import NamedTuple

from shake_core import PartKind, Role

_REMINDER = re.compile(r"\s*<system-reminder>\n(<total_tokens>|The task tools).*", re.DOTALL)
"""For older models, Claude Code sends these inside the result before them."""


class Item(NamedTuple):
    role: str
    kind: str
    """text, image, thinking, call or result"""
    text: str
    id: str = ""
    error: bool = False
    images: tuple = ()
    """In base64: those in a result, or the image itself."""


class Request:
    def __init__(self, body, size=None):
        self.body = body if isinstance(body, dict) else {"messages": body}
        self.size = size or len(json.dumps(self.body, ensure_ascii=False, separators=(",", ":")))
        entries = self.body.get("messages") or self.body.get("input") or []
        self.items = [item for entry in entries for item in _items(entry)]
        self.tools = self.body.get("tools") or [
            entry for entry in entries if entry.get("type") == "additional_tools"
        ]

    @property
    def text(self):
        return "\n".join(item.text for item in self.items)

    @property
    def refs(self):
        """Those in placeholders and digests, not those in the model's own calls."""
        shown = "\n".join(item.text for item in self.items if item.kind != "call" and not item.error)
        return re.findall(r"shake:1:[\w-]+:\d+:\d+", shown)

    @property
    def images(self):
        return [image for item in self.items for image in item.images]

    def of(self, kind):
        return [item for item in self.items if item.kind == kind]

    def is_paired(self):
        return sorted(item.id for item in self.of("call")) == sorted(item.id for item in self.of("result"))

    def agent_side(self):
        """What the agent said, thought, called and got back. Hosts add text of their own to the user's
        side.
        """
        return [
            (item.kind, item.id if item.kind == "call" else _REMINDER.sub("", item.text))
            for item in self.items
            if item.role == "assistant" or item.kind == "result"
        ]


def agent_side(context):
    """The same view of one of our contexts."""
    view = []
    for message in context.messages:
        if message.role is Role.TOOL:
            view.append(("result", "".join(part.text for part in message.parts if part.name != "reminder")))
        elif message.role is Role.ASSISTANT:
            sent = (part for part in message.parts if part.kind is not PartKind.WITHHELD)
            view += [(str(part.kind), part.call_id or part.text) for part in sent]
    return view


def _flat(content):
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content or ())


def _images(content):
    found = []
    for block in () if isinstance(content, str) else content or ():
        if block.get("type") == "image":
            found.append(block["source"].get("data", ""))
        elif url := block.get("image_url"):
            found.append((url if isinstance(url, str) else url["url"]).partition(",")[2])
    return tuple(found)


def _result(content, call_id, error=False):
    return Item("user", "result", _flat(content), call_id, bool(error), _images(content))


def _items(entry):
    role, kind = entry.get("role", "assistant"), entry.get("type", "message")
    if kind == "reasoning":
        yield Item(role, "thinking", _flat(entry["summary"]))
    elif kind.endswith("_output"):
        yield _result(entry.get("output"), entry.get("call_id", ""))
    elif kind.endswith("_call"):
        yield Item(role, "call", entry.get("arguments") or entry["input"], entry["call_id"])
    elif role == "tool":
        yield _result(entry["content"], entry["tool_call_id"])
    elif kind == "message":
        if entry.get("reasoning_content"):
            yield Item(role, "thinking", entry["reasoning_content"])
        content = entry.get("content") or []
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            yield from _block(role, block)
        for call in entry.get("tool_calls", ()):
            yield Item(role, "call", call["function"]["arguments"], call["id"])


def _block(role, block):
    if block["type"] == "thinking":
        yield Item(role, "thinking", block["thinking"], block.get("signature", ""))
    elif block["type"] == "tool_use":
        yield Item(role, "call", json.dumps(block["input"]), block["id"])
    elif block["type"] == "tool_result":
        yield _result(block.get("content"), block["tool_use_id"], block.get("is_error"))
    elif images := _images([block]):
        yield Item(role, "image", "", images=images)
    elif "text" in block:
        yield Item(role, "text", block["text"])
