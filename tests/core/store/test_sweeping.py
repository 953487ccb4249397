"""A saved copy stays while a log that shake has seen needs it, and goes within 30 days once none does."""

import json
import os
import shutil
from pathlib import Path

import pytest
import zstandard

from shake_core.store.originals import Vault

NAME, DATA = Vault.pack({"key": {"text": "REMOVED"}})
OTHER, OTHER_DATA = Vault.pack({"key": {"text": "OTHER"}})
STAMPED = json.dumps({"copy": NAME}, separators=(",", ":")).encode() + b"\n"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "originals"


@pytest.fixture
def parent(tmp_path, store):
    log = put(tmp_path / "projects" / "demo" / "parent.jsonl", b"{}\n")
    Vault(store).keep(NAME, DATA, log)
    return put(log, b"{}\n" + STAMPED)


def put(log, data=STAMPED):
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_bytes(data)
    return log


def kept_after(days, store, logs=()):
    """Sweep, let the days pass, and sweep again."""
    Vault(store).sweep(logs)
    for path in store.rglob("*"):
        then = path.stat().st_mtime - days * 86_400
        os.utime(path, (then, then))
    Vault(store).sweep(logs)
    return Vault(store).record(NAME, "key") == {"text": "REMOVED"}


def test_it_stays_for_as_long_as_its_log(parent, store):
    assert kept_after(400, store) and kept_after(400, store)


@pytest.mark.parametrize("how", ["deleted", "with its folders", "emptied", "another session"])
def test_it_goes_within_30_days_but_not_at_once(parent, store, how):
    assert kept_after(400, store)
    if how == "another session":
        put(parent.with_name("new"), b"{}\n" * 99).replace(parent)
    elif how == "emptied":
        put(parent, b"")
    else:
        shutil.rmtree(parent.parents[1]) if how == "with its folders" else parent.unlink()
    assert kept_after(27, store) and not kept_after(2, store)
    assert parent.exists() or not [path for path in store.rglob("*") if path.is_file()]


@pytest.mark.parametrize("pack", [bytes, zstandard.compress])
def test_a_log_that_was_seen_anywhere_keeps_it(parent, store, tmp_path, pack):
    fork = put(tmp_path / "far" / "far" / "away" / "fork", pack(b" " * ((1 << 20) - 20)) + pack(STAMPED))
    Vault(store).seen_in(fork, [NAME])
    parent.unlink()
    assert kept_after(400, store)
    fork.unlink()
    assert not kept_after(30, store)


def test_a_moved_log_that_turns_up_in_time_starts_the_clock_again(parent, store, tmp_path):
    moved = put(tmp_path / "far" / "far" / "away" / "log")
    parent.unlink()
    assert kept_after(27, store)
    Vault(store).seen_in(moved, [NAME])
    moved.unlink()
    assert kept_after(27, store)


@pytest.mark.parametrize("where", ["beside it", "in the host's folder"])
def test_a_fork_that_was_never_opened_keeps_it(parent, store, tmp_path, where):
    beside = where == "beside it"
    fork = put(parent.parents[1] / "other" / "fork.jsonl" if beside else tmp_path / "a" / "b" / "c" / "fork")
    parent.unlink()
    assert kept_after(400, store, [tmp_path / "missing", *[fork] * (not beside)]) and kept_after(400, store)


@pytest.mark.parametrize("swept", [True, False])
def test_a_log_on_a_disk_that_is_away_keeps_it(store, tmp_path, monkeypatch, swept):
    log = put(tmp_path / "disk" / "log")
    with monkeypatch.context() as mounted:
        mounted.setattr(os.path, "ismount", lambda path: Path(path) == log.parent)
        Vault(store).keep(NAME, DATA, log)
        if swept:
            Vault(store).sweep([])
    log.unlink()
    assert kept_after(400, store)


def test_a_second_copy_does_not_make_a_log_forget_the_first(parent, store):
    Vault(store).keep(OTHER, OTHER_DATA, parent)
    parent.unlink()
    parent.symlink_to(parent)
    assert kept_after(400, store) and Vault(store).record(OTHER, "key")


def test_two_forks_that_were_never_opened_keep_a_copy_each(parent, store):
    Vault(store).keep(OTHER, OTHER_DATA, parent)
    put(parent.with_name("one.jsonl"))
    put(parent.with_name("two.jsonl"), STAMPED.replace(NAME.encode(), OTHER.encode()))
    parent.unlink()
    assert kept_after(400, store) and Vault(store).record(OTHER, "key")


@pytest.mark.parametrize("needed_by", ["its log, which is back", "a new shake"])
def test_a_copy_that_is_needed_again_gets_the_whole_time_again(parent, store, needed_by):
    parent.unlink()
    assert kept_after(27, store)
    put(parent)
    Vault(store).keep(NAME, DATA, parent) if needed_by == "a new shake" else Vault(store).sweep([])
    parent.unlink()
    assert kept_after(27, store)


def test_nothing_goes_while_a_note_cannot_be_read(parent, store):
    parent.unlink()
    (store / "logs" / "newer.json").write_text('{"format": 99}')
    assert kept_after(400, store)


def test_what_a_killed_save_left_goes_after_a_day(parent, store):
    leftover = put(store / ".shake-abc")
    assert kept_after(0.9, store) and leftover.exists()
    assert kept_after(0.2, store) and not leftover.exists()


def test_a_log_that_cannot_be_looked_at_keeps_it(parent, store):
    parent.unlink()
    parent.symlink_to(parent)
    assert kept_after(400, store)


def test_a_format_1_note_counts_as_a_sighting(parent, store, tmp_path):
    shutil.rmtree(store / "logs")
    parent.unlink()
    log = put(tmp_path / "far" / "far" / "away" / "log")
    (store / f"{NAME}.json").write_text(json.dumps({"format": 1, "log": str(log), "inode": 0, "size": 0}))
    assert kept_after(400, store)
    log.unlink()
    assert not kept_after(30, store)


def test_a_name_from_a_log_is_never_a_path(parent, store):
    (store / "sub").mkdir()
    assert Vault(store / "sub").record(f"../{NAME}", "key") is None
