"""The model's two tools. Their arguments come straight from the model, and all they say is in English."""

from base64 import b64encode
from collections.abc import Callable
from typing import Any

import msgspec

from shake_core.model.errors import Refused, explain
from shake_core.model.fragments import Kind
from shake_core.model.language import in_english
from shake_core.model.records import Record, compact
from shake_core.session.finding import Found
from shake_core.session.reading import Page, find_fragment
from shake_core.session.session import Session

_IMAGE_TYPES = {
    b"\x89PNG": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
    b"RIFF": "image/webp",
}
"""By how its file starts, each type that all providers take. A wrong type would fail the whole request."""


def call_tool(open_session: Callable[[], Session], name: Any, arguments: Any, *, images: bool) -> Record:
    """The result as MCP has it. `images` tells whether the model takes them."""
    with in_english():
        try:
            if name == "shake_read":
                content = _read(open_session(), arguments, images=images)
            elif name == "shake_find":
                content = [_as_json(_find(open_session(), arguments))]
            else:
                raise Refused("The only tools here are shake_read and shake_find.")
        except Exception as error:
            return {"content": [_as_text(explain(error))], "isError": True}
    return {"content": content, "isError": False}


def read_page(session: Session, arguments: Any) -> Page:
    given = _given(arguments, "ref", "offset", "limit")
    if given is None:
        raise Refused("shake_read takes a ref, and optionally an offset and a limit; nothing else.")
    return session.read(**given)


def _read(session: Session, arguments: Any, *, images: bool) -> list[Record]:
    page = read_page(session, arguments)
    fragment = find_fragment(session.transcript, arguments["ref"])
    if fragment.kind is not Kind.IMAGE:
        return [_as_json(page)]
    data = session.image(fragment.ref)
    media_type = next((kind for start, kind in _IMAGE_TYPES.items() if data.startswith(start)), None)
    what = f"{media_type or fragment.label}, {len(data):,} bytes"
    if not (images and media_type):
        return [_note(f"[A file ({what}) that cannot be shown to you here. Open its source if you need it.]")]
    image = {"type": "image", "data": b64encode(data).decode(), "mimeType": media_type}
    return [_note(f"[The image ({what}) follows.]"), image]


def _find(session: Session, arguments: Any) -> Found:
    given = _given(arguments, "query", "ref")
    if given is None or not isinstance(given["query"], str):
        raise Refused("shake_find takes a query, which is text, and optionally a ref; nothing else.")
    if not given["query"]:
        return session.finder.newest(session.fragments())
    return session.find(given["query"], given.get("ref") or None)


def _given(arguments: Any, required: str, *optional: str) -> Record | None:
    """The arguments that have a value, or None if they are not these. Models send null for "left out"."""
    if (
        not isinstance(arguments, dict)
        or required not in arguments
        or arguments.keys() - {required, *optional}
    ):
        return None
    return {name: value for name, value in arguments.items() if value is not None or name == required}


def _note(text: str) -> Record:
    return _as_json(Page(text, 0, len(text), None, True))


def _as_json(answer: Page | Found) -> Record:
    return _as_text(compact(msgspec.to_builtins(answer)))


def _as_text(text: str) -> Record:
    # Providers refuse half an emoji, so it travels as its JSON escape.
    return {"type": "text", "text": text.encode("utf-8", "backslashreplace").decode()}
