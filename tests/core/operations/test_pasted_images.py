"""An image that the user pasted, on each host's log."""

import base64

import pytest

import shake_core as core
from shake_core import PartKind, Role, paste_key
from shake_core.model.records import encode_lines
from shake_core.serve.tools import call_tool
from tests.support.story import Look, Say

DATA = base64.b64encode(Look.data).decode()
PROMPT = "What is in this picture?"
BLOCKS = {
    "claude-code": {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": DATA}},
    "codex": {"type": "input_image", "image_url": f"data:image/png;base64,{DATA}"},
    "pi": {"type": "image", "data": DATA, "mimeType": "image/png"},
    "dsh": {"type": "image", "attachment": {"attachmentId": "sha256:" + "0" * 64, "mediaType": "image/png"}},
}


def paste_into(record, block):
    content = record.get("content")
    if record.get("role") == "user" and PROMPT in str(content):
        said = [{"type": "text", "text": content}] if isinstance(content, str) else content
        record["content"] = [*said, block]
    for inner in record.values():
        if isinstance(inner, dict):
            paste_into(inner, block)


def prompt_of(session):
    return next(each for each in session.context.messages if each.role is Role.USER and PROMPT in each.text)


@pytest.fixture
def pasted(scribe, monkeypatch):
    def with_the_image(records):
        for record in records:
            paste_into(record, BLOCKS[scribe.name])
        return encode_lines(records)

    monkeypatch.setattr("tests.support.scribes.scribe.encode_lines", with_the_image)
    scribe.play([(PROMPT, [[Say("Red.")]])])
    if scribe.name == "dsh":  # Its log only names the file.
        file = scribe.session().transcript.folder / "attachments/v1/objects/00" / ("0" * 64)
        file.parent.mkdir(parents=True)
        file.write_bytes(Look.data)
    return scribe


def test_it_goes_reads_back_and_comes_back(pasted):
    session = pasted.session()
    before = [(part.kind, part.text, part.name, part.media) for part in prompt_of(session).parts]
    plan = session.plan().choose({paste_key(prompt_of(session)): True})
    (ref,) = core.apply(session, plan).refs

    session = pasted.session()
    assert plan.total - session.plan().total == plan.saved > 0
    assert [part.kind for part in prompt_of(session).parts] == [PartKind.TEXT, PartKind.TEXT]
    assert ref in prompt_of(session).text
    _, image = call_tool(lambda: session, "shake_read", {"ref": ref}, images=True)["content"]
    assert image == {"type": "image", "data": DATA, "mimeType": "image/png"}

    core.undo(session)
    assert [(p.kind, p.text, p.name, p.media) for p in prompt_of(pasted.session()).parts] == before
