"""What every host's install is built from."""

import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shake_core import Refused
from shake_core.hosts.edits import apply_edits
from shake_core.hosts.json_text import JsonText
from shake_core.hosts.versions import program_version, release

HOOK = {"hooks": [{"type": "command", "command": "größer"}]}


def install_and_uninstall(path):
    file = JsonText(path)
    before, original = file.data, file.content
    file.append(("hooks", "End"), HOOK)
    file.put(("servers", "shake"), {"command": ["a", "b"]})
    apply_edits({path: file.content})

    file = JsonText(path)
    hooks = before.get("hooks", {})
    assert file.data == before | {
        "hooks": hooks | {"End": [*hooks.get("End", []), HOOK]},
        "servers": before.get("servers", {}) | {"shake": {"command": ["a", "b"]}},
    }
    file.remove(("hooks", "End", len(hooks.get("End", []))))
    file.remove(("servers", "shake"))
    apply_edits({path: file.content})
    assert JsonText(path).content == original


@pytest.mark.parametrize(
    "text",
    [
        *(
            None,
            "",
            "\n",
            "{}",
            "{ }",
            "{\n}\n",
            "{ \n}",
            "\ufeff{}\r\n",
            '{"hooks":{}}',
            '{"hooks" : { "End" : [ ] }}',
        ),
        '{\n\t"model": "opus",\n\t"env": {"A": "1"},\n\t"allow": ["x", "y"]\n}',
        '{\r\n  "hooks": {\r\n    "End": [\r\n      {"own": 1}\r\n    ]\r\n  }\r\n}\r\n',
    ],
)
def test_uninstalling_gives_the_same_bytes_back(tmp_path, text):
    if text is not None:
        (tmp_path / "settings.json").write_bytes(text.encode())
    install_and_uninstall(tmp_path / "settings.json")


@given(
    data=st.fixed_dictionaries(
        {},
        optional={
            "a": st.text(),
            "hooks": st.fixed_dictionaries({}, optional={"End": st.lists(st.text()), "z": st.none()}),
            "servers": st.dictionaries(st.sampled_from("abc"), st.lists(st.integers())),
        },
    ),
    indent=st.sampled_from([None, 0, 4, "\t"]),
)
def test_in_any_layout(tmp_path_factory, data, indent):
    path = tmp_path_factory.mktemp("layout") / "settings.json"
    path.write_text(json.dumps(data, indent=indent))
    install_and_uninstall(path)


def test_what_the_user_added_since_stays(tmp_path):
    path = tmp_path / "settings.json"
    file = JsonText(path)
    file.append(("hooks", "End"), HOOK)
    file.append(("hooks", "End", 0, "hooks"), "theirs")
    file.remove(("hooks", "End", 0, "hooks", 0), drop_empty=True)
    assert file.data == {"hooks": {"End": [{"hooks": ["theirs"]}]}}


@pytest.mark.parametrize("text", ["{ broken", "[]", '{"hooks": []}', '// note\n{"a": 1}'])
def test_a_file_of_another_shape_is_refused(tmp_path, text):
    (tmp_path / "settings.json").write_text(text)
    with pytest.raises(Refused, match=r"settings\.json is not valid"):
        JsonText(tmp_path / "settings.json").append(("hooks", "End"), HOOK)


def test_a_failed_edit_takes_the_others_back(tmp_path, monkeypatch):
    old, gone, new, last = (tmp_path / name for name in ("old", "gone", "a/b/new", "last"))
    old.write_text("old")
    gone.write_text("gone")
    replace = os.replace

    def full_for_the_last(source, target, **options):
        if os.fspath(target) == str(last):
            raise OSError(28, "No space left on device")
        replace(source, target, **options)

    before = set(tmp_path.rglob("*"))
    monkeypatch.setattr(os, "replace", full_for_the_last)
    with pytest.raises(Refused, match=r"last \(No space left"):
        apply_edits({old: b"new", gone: None, new: b"new", last: b"new"})
    assert (old.read_text(), gone.read_text()) == ("old", "gone") and set(tmp_path.rglob("*")) == before


def test_a_read_only_file_is_left_alone(tmp_path):
    locked = tmp_path / "locked"
    locked.write_text("mine")
    locked.chmod(0o444)
    with pytest.raises(Refused, match="read-only"):
        apply_edits({tmp_path / "first": b"ours", locked: b"ours"})
    assert locked.read_text() == "mine" and not (tmp_path / "first").exists()
    assert apply_edits({locked: b"mine"}) == []


@pytest.mark.parametrize(
    ("script", "version"), [("echo tool 0.1.0-rc.8", "0.1.0-rc.8"), ("echo Node.js v20.1.0; exit 1", "")]
)
def test_a_programs_version(tmp_path, monkeypatch, script, version):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert program_version("tool") is None
    (tmp_path / "tool").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "tool").chmod(0o700)
    assert program_version("tool") == version and release(version) < (0, 2, 1)
