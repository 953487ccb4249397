"""The context of a pi log is what pi's own projection makes of it."""

import base64

import pytest

import shake_core as core
from shake_core import PartKind, Refused, Role, Settings
from shake_core.model.context import Binding, Media
from tests.support.scribes import PiScribe
from tests.support.story import STORY, Look, Run, Say, Think, bulk

ALL = Settings(protected_tokens=0)
GPT = {"api": "openai-responses", "provider": "openai", "model": "gpt-6.2-sol"}


def messages(pi):
    return pi.session().context.messages


def key_of(pi, text):
    return next(each.key for each in messages(pi) if text in each.text)


def text_of(pi):
    return "\n".join(part.text for each in messages(pi) for part in each.parts)


def edit(pi, target, content):
    return pi.add("context_edit", targetId=target, replacement=content and {"content": content})


def add_reply(pi, content=(), **fields):
    reply = {"role": "assistant", "content": list(content), "stopReason": "stop", **pi.route, **fields}
    return pi.add("message", message=reply)


def test_the_last_edit_of_a_target_is_what_counts(pi):
    alpha, total = key_of(pi, "ALPHA line"), pi.session().plan().total
    edit(pi, alpha, None)
    edit(pi, alpha, "(pruned)")
    session = pi.session()
    assert "(pruned)" in text_of(pi) and "ALPHA" not in text_of(pi)
    assert session.plan().total < total - 1000
    assert not any("alpha" in each.label for each in session.plan().candidates)
    assert session.transcript.current(alpha)["message"]["content"] == [{"type": "text", "text": "(pruned)"}]
    assert (session.context.usage, session.context.epoch) == (None, 1)


def test_an_edit_counts_only_on_its_own_branch_and_after_the_kept_entry(pi):
    leaf = pi.log.read_bytes().splitlines(keepends=True)[-1]
    edit(pi, key_of(pi, "ALPHA line"), "(pruned)")
    edited = pi.log.read_bytes()
    pi.log.write_bytes(edited + leaf)
    assert "ALPHA line" in text_of(pi)

    pi.log.write_bytes(edited)
    pi.compact(first_kept=key_of(pi, "Reading."))
    assert "(pruned)" in text_of(pi) and text_of(pi).startswith("A summary.\nAlpha comes first.")


def test_a_summary_or_a_shell_command_can_be_omitted_but_not_given_new_content(pi):
    shell = pi.add("message", message={"role": "bashExecution", "command": "ls", "output": "LISTING"})
    edit(pi, shell, "OTHER")
    assert messages(pi)[-1].text == "ls\nLISTING" and not messages(pi)[-1].foldable
    edit(pi, shell, None)
    assert "LISTING" not in text_of(pi)


def test_what_pi_never_sends_is_not_in_the_context(pi):
    before = text_of(pi)
    pi.add("message", message={"role": "system", "content": "", "sections": {"cwd": "PROMPT"}})
    pi.add(
        "message",
        message={"role": "bashExecution", "command": "a", "output": "b", "excludeFromContext": True},
    )
    pi.add("message", message={"role": "user", "content": None})
    pi.add("custom", customType="other", data={"text": "STATE"})
    add_reply(pi, [{"type": "text", "text": "HALF"}], stopReason="aborted")
    add_reply(pi, [{"type": "text", "text": " \n"}, {"type": "thinking", "thinking": ""}])
    assert text_of(pi) == before and not pi.session().read_only


def test_a_call_without_a_result_gets_pis_error_once_the_session_goes_on(pi):
    call = {"type": "toolCall", "id": "lost", "name": "bash", "arguments": {"command": "sleep 9"}}
    add_reply(pi, [call], stopReason="toolUse")
    assert messages(pi)[-1].role is Role.ASSISTANT
    pi.play(STORY[3:])
    (missing,) = [each for each in messages(pi) if each.call_id == "lost"]
    assert (missing.text, missing.error) == ("No result provided", True)
    core.apply(pi.session(settings=ALL), deep=True)
    assert missing in messages(pi)


def test_thinking_goes_only_to_the_model_that_wrote_it(pi):
    assert "Alpha comes first." in text_of(pi)
    pi.add("model_change", provider="openai", modelId="gpt-5.5")
    assert "Alpha comes first." not in text_of(pi) and pi.session().context.model == "gpt-5.5"
    pi.add("model_change", provider="loopback", modelId="claude-scripted")
    assert "Alpha comes first." in text_of(pi)


def test_reasoning_that_an_edit_has_voided_is_lost_only_once():
    pi = PiScribe()
    pi.route = GPT
    pi.play(STORY[:1])
    edit(pi, key_of(pi, "ALPHA line"), "(pruned)")
    pi.play([("More.", [[Think("Anew."), Say("Yes.")]])])
    replies = [each for each in messages(pi) if each.role is Role.ASSISTANT]
    assert [(each.binding, bool(each.parts[0].sealed)) for each in replies] == [
        (Binding.DROPPED, True),
        (Binding.FREE, False),
        (Binding.DROPPED, True),
    ]


def test_usage_media_and_cache_warming_are_read():
    pi = PiScribe().play([("Look.", [[Look()]])])
    item = '{"type":"reasoning","summary":[],"encrypted_content":"12345678"}'
    usage = {"input": 5, "output": 7, "cacheRead": 100, "cacheWrite": 20, "cacheWrite1h": 20, "reasoning": 3}
    add_reply(pi, [{"type": "thinking", "thinking": "", "thinkingSignature": item}], usage=usage)
    pi.add("usage", kind="cache_warm", usage={"cacheRead": 999})
    context = pi.session().context
    *_, image, reply = context.messages
    assert image.parts[0].media == Media(800, 600) and reply.parts[0].sealed == 8
    assert (reply.usage.input, reply.usage.cache_seconds, reply.usage.reasoning) == (125, 3600, 3)
    assert (context.usage, context.warmed, context.cwd) == (132, reply.usage.time, "/srv/demo")


def test_a_running_pis_leaf_decides_the_context_and_what_is_listed(pi):
    leaf = messages(pi)[-1].key
    session = pi.session()
    ref = core.apply(session).refs[0]
    session.follow(leaf)
    assert not any(each.refs for each in session.context.messages)
    assert not session.fragments() and session.text(ref)
    session.follow(None)
    assert ref in [fragment.ref for fragment in session.fragments()]


def test_a_garbled_line_is_skipped_and_bad_bytes_are_replaced(pi):
    ref = core.apply(pi.session()).refs[0]
    pi.play([]).log.write_bytes(pi.log.read_bytes() + b'{"type":"message","id":"half\n')
    pi.play([("A caf@.", [[Say("Yes.")]])])
    pi.log.write_bytes(pi.log.read_bytes().replace(b"caf@", b"caf\xe9"))
    session = pi.session()
    assert "A caf\ufffd." in text_of(pi) and "ALPHA line" in session.text(ref)
    assert len(session.notices) == 1 and core.undo(session).refs and "ALPHA line" in text_of(pi)


@pytest.mark.parametrize("lost", ["shake-edits", "context_edit"])
def test_the_originals_outlive_a_garbled_line_of_ours(pi, lost):
    session = pi.session()
    first = core.apply(session).refs[0]
    pi.play([("More.", [[Run("more.txt", bulk("MORE"))], [Say("Yes.")]])])
    core.apply(pi.session(settings=ALL))
    head, _, tail = pi.log.read_bytes().rpartition(f'"{lost}"'.encode())
    pi.log.write_bytes(head + tail)
    assert "ALPHA line" in pi.session().text(first)
    assert "is not valid JSON" in pi.session().notices[0]


def test_a_second_header_is_skipped(pi):
    expected, data = pi.session().plan().total, pi.log.read_bytes()
    pi.log.write_bytes(data.splitlines(keepends=True)[0] + data)
    assert pi.session().plan().total == expected


def test_a_newer_format_is_read_but_not_written(pi):
    pi.log.write_bytes(pi.log.read_bytes().replace(b'"version":3', b'"version":4', 1))
    assert pi.session().plan().saved
    with pytest.raises(Refused, match="version 4"):
        core.apply(pi.session())


def test_an_unknown_entry_stops_a_write_only_if_a_newer_pi_may_act_on_it(pi, pi_on_path):
    pi.add("context_rollup")
    pi_on_path("9.0.0")
    before = pi.log.read_bytes()
    with pytest.raises(Refused, match=r"context_rollup.*9\.0\.0"):
        core.apply(pi.session())
    assert pi.log.read_bytes() == before
    pi_on_path("1.12.3")
    assert core.apply(pi.session()).refs


def test_a_newer_pi_with_known_entries_is_written_to_and_an_old_one_is_not(pi, pi_on_path):
    pi_on_path("0.86.9")
    with pytest.raises(Refused, match=r"0\.86\.9 is too old.*npm install"):
        core.apply(pi.session())
    pi_on_path("9.0.0")
    assert core.apply(pi.session()).refs


def test_an_image_in_a_prompt_counts_by_its_size():
    pi = PiScribe()
    image = {"type": "image", "data": base64.b64encode(Look().data).decode(), "mimeType": "image/png"}
    pi.add("message", message={"role": "user", "content": [image]})
    assert [(part.kind, part.media) for part in messages(pi)[0].parts] == [(PartKind.IMAGE, Media(800, 600))]


@pytest.mark.parametrize("told_by", ["variable", "settings"])
def test_sessions_in_a_folder_of_the_users_choice_open_by_id(pi, home, monkeypatch, told_by):
    (home / "kept").mkdir()
    moved = pi.log.rename(home / "kept" / pi.log.name)
    if told_by == "variable":
        monkeypatch.setenv("PI_CODING_AGENT_SESSION_DIR", "~/kept")
    else:
        (pi.log.parents[2] / "settings.json").write_text('{"sessionDir": "~/kept"}')
    assert core.Session(pi.id).path == moved
