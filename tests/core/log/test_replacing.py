"""A log is replaced whole, keeps its owner, mode and time, and loses nothing that a host adds meanwhile."""

import errno
import os
import signal
import struct
import sys
import threading
from contextlib import nullcontext
from io import FileIO

import pytest

from shake_core import Held, Refused, Unconfirmed
from shake_core.log import drafts, replacing, sharing
from shake_core.log.file import LogFile
from shake_core.log.frames import pack
from shake_core.log.replacing import drop_draft, replace_end

OLD, BATCH, LATE = b'{"n":1}\n', b'{"n":2}\n', b'{"n":3}\n'
ACL = "system.posix_acl_access"
linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who has a file open")


@pytest.fixture(params=["nameless", "named"])
def log(request, tmp_path, monkeypatch):
    """Once for each way of making the draft."""
    if request.param == "named":
        monkeypatch.setattr(drafts, "_DESCRIPTORS", tmp_path / "none")
    monkeypatch.setattr(replacing, "PATIENCE", 0.05)
    (tmp_path / "logs").mkdir()
    path = tmp_path / "logs" / "log.jsonl"
    path.write_bytes(OLD)
    os.utime(path, ns=(1, 1_234_567_891_234_567_000))
    yield path
    assert not list(path.parent.glob(".shake*"))


def add(log, seen=None):
    return replace_end(log, seen or log.stat(), len(OLD), BATCH)


def before(monkeypatch, owner, name, act):
    real = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: (act(), real(*arguments))[1])


def append(log, data=LATE):
    with log.open("ab") as file:
        file.write(data)


def failing(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


def test_the_draft_is_private_until_it_has_the_logs_mode_and_has_no_name_where_it_can(log, monkeypatch):
    seen = []
    monkeypatch.setattr(drafts, "_copy_permissions", lambda _, draft: seen.append(os.fstat(draft)))
    add(log)
    assert seen[0].st_mode & 0o777 == 0o600 and seen[0].st_nlink == (0 if drafts._DESCRIPTORS.is_dir() else 1)


def test_it_keeps_the_mode_the_time_and_a_link(log, tmp_path):
    log.chmod(0o640)
    (link := tmp_path / "link").symlink_to(log)
    old = log.stat()
    written, new = add(link), log.stat()
    assert link.is_symlink() and log.read_bytes() == OLD + BATCH
    assert (new.st_mode, new.st_mtime_ns) == (old.st_mode, old.st_mtime_ns)
    assert replacing.identity(written) == replacing.identity(new)


def test_a_log_of_many_chunks_and_short_writes_loses_no_byte(log, monkeypatch):
    monkeypatch.setattr(replacing, "_CHUNK", 3)
    monkeypatch.setattr(os, "write", lambda descriptor, data, real=os.write: real(descriptor, data[:2]))
    add(log)
    assert log.read_bytes() == OLD + BATCH


def test_all_is_on_disk_before_the_rename_and_the_rename_after_it(log, monkeypatch):
    synced = []

    def fsync(descriptor):
        synced.append((os.fstat(descriptor), log.read_bytes()))

    monkeypatch.setattr(os, "fsync", fsync)
    add(log)
    (draft, then), (folder, later) = synced
    assert (draft.st_size, then) == (len(OLD + BATCH), OLD)
    assert os.path.samestat(folder, log.parent.stat()) and later == OLD + BATCH


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
@pytest.mark.parametrize("owner", [(1234, 5678), (0, 5678), (1234, 0)])
def test_it_keeps_the_owner(log, owner):
    os.chown(log, *owner)
    add(log)
    assert (log.stat().st_uid, log.stat().st_gid) == owner


def acl(user):
    entries = [(1, 6, -1), (2, 4, user), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


@linux
@pytest.mark.parametrize("own", [True, False])
def test_it_keeps_the_acl_and_takes_none_from_the_folder(log, own):
    try:
        os.setxattr(log.parent, "system.posix_acl_default", acl(4321))
        os.setxattr(log, "user.tag", b"mine")
    except OSError:
        pytest.skip("this file system has no ACLs")
    if own:
        os.setxattr(log, ACL, acl(1234))
    attributes = {name: os.getxattr(log, name) for name in os.listxattr(log)}
    add(log)
    assert {name: os.getxattr(log, name) for name in os.listxattr(log)} == attributes


@linux
@pytest.mark.parametrize("name", [ACL, "user.tag"])
def test_an_acl_that_cannot_be_kept_stops_the_write_and_another_attribute_does_not(log, name, monkeypatch):
    monkeypatch.setattr(os, "listxattr", lambda _: [name])
    monkeypatch.setattr(os, "getxattr", failing(errno.EPERM))
    with pytest.raises(Refused) if name == ACL else nullcontext():
        add(log)
    assert log.read_bytes() == (OLD if name == ACL else OLD + BATCH)


@linux
def test_a_file_system_with_no_attributes_locks_or_leases_is_written(log, monkeypatch):
    for name in ("os.listxattr", "fcntl.flock", "fcntl.fcntl"):
        monkeypatch.setattr(name, failing(errno.ENOTSUP))
    add(log)
    assert log.read_bytes() == OLD + BATCH


def test_a_log_that_may_not_be_written_is_not_replaced_either(log, monkeypatch):
    def deny(path, flags, *rest, real=os.open):  # As the system does for mode 0444, to anyone but root.
        if path == log and flags & os.O_WRONLY:
            raise PermissionError(13, "Permission denied")
        return real(path, flags, *rest)

    monkeypatch.setattr(os, "open", deny)
    with pytest.raises(Refused, match=r"log\.jsonl \(Permission denied\)"):
        add(log)
    assert log.read_bytes() == OLD


def test_hard_links_are_not_parted(log, tmp_path):
    (tmp_path / "twin").hardlink_to(log)
    with pytest.raises(Refused, match="hard link"):
        add(log)
    assert log.read_bytes() == OLD and log.samefile(tmp_path / "twin")


@pytest.mark.parametrize("moment", ["beside", "finish"])
@pytest.mark.parametrize("content", [OLD + LATE, LATE, b""])
def test_a_log_that_changes_before_the_rename_is_left_alone(log, moment, content, monkeypatch):
    before(
        monkeypatch, drafts if moment == "beside" else drafts.Draft, moment, lambda: log.write_bytes(content)
    )
    with pytest.raises(Held, match="changed"):
        add(log)
    assert log.read_bytes() == content


def test_a_log_that_was_swapped_for_its_like_is_left_alone(log):
    seen = log.stat()
    (other := log.with_name("other")).write_bytes(LATE)
    os.utime(other, ns=(1, seen.st_mtime_ns))
    other.replace(log)
    with pytest.raises(Held):
        add(log, seen)
    assert log.read_bytes() == LATE


@pytest.mark.parametrize("told", [True, False])
def test_what_lands_between_the_last_check_and_the_rename_is_carried_over(log, told, monkeypatch):
    if not told:
        monkeypatch.setattr(replacing, "has_writers", lambda _: None)
    before(monkeypatch, drafts.Draft, "put_in_place", lambda: append(log))
    add(log)
    assert log.read_bytes() == OLD + BATCH + LATE


@linux
def test_what_comes_through_an_earlier_descriptor_after_the_rename_is_carried_over(log, monkeypatch):
    monkeypatch.setattr(replacing, "PATIENCE", 60)

    def start():
        file = log.open("ab")

        def finish():
            append(log, OLD)  # By name, so to the new file.
            with file:
                file.write(LATE)

        before(monkeypatch, replacing, "_carry_over", threading.Timer(0.2, finish).start)

    before(monkeypatch, drafts.Draft, "put_in_place", start)
    add(log)
    assert log.read_bytes() == OLD + BATCH + OLD + LATE


@linux
def test_a_log_that_someone_keeps_open_for_writing_is_not_replaced(log):
    with log.open("ab") as file:
        with pytest.raises(Held, match="open for writing"):
            add(log)
        file.write(LATE)
    assert log.read_bytes() == OLD + LATE


def test_where_writers_cannot_be_told_one_that_is_under_way_gets_a_moment(log, monkeypatch):
    files = []
    monkeypatch.setattr(replacing, "has_writers", lambda _: None)
    monkeypatch.setattr("time.sleep", lambda _: [file.write(LATE) for file in files])
    before(monkeypatch, drafts.Draft, "put_in_place", lambda: files.append(FileIO(log, "a")))
    add(log)
    files[0].close()
    assert log.read_bytes() == OLD + BATCH + LATE


def test_a_late_record_that_cannot_be_carried_over_is_reported(log, monkeypatch):
    def late():
        append(log)
        monkeypatch.setattr(replacing, "write_all", failing(errno.ENOSPC))

    before(monkeypatch, drafts.Draft, "put_in_place", late)
    with pytest.raises(Unconfirmed):
        add(log)


@linux
@pytest.mark.parametrize(("kind", "answer"), [("ext4", True), ("nfs4", None), (None, True)])
def test_a_refused_lease_means_a_writer_except_on_a_network(log, kind, answer, tmp_path, monkeypatch):
    device = f"{os.major(log.stat().st_dev)}:{os.minor(log.stat().st_dev)}"
    mounts = "1 0 999:9 / /n rw - nfs x rw\n" + f"2 0 {device} / / rw - {kind} x rw\n" * bool(kind)
    (tmp_path / "mounts").write_text(mounts)
    monkeypatch.setattr(sharing, "_MOUNTS", tmp_path / "mounts")
    with log.open("ab"), FileIO(log) as file:
        assert sharing.has_writers(file) is answer


@linux
def test_someone_who_opens_the_log_while_we_look_does_not_kill_us(log, monkeypatch):
    import fcntl

    def interrupt(file, command, value=0, real=fcntl.fcntl):
        if (command, value) == (fcntl.F_SETLEASE, fcntl.F_UNLCK):
            with pytest.raises(BlockingIOError):
                os.open(f"/proc/self/fd/{file.fileno()}", os.O_WRONLY | os.O_NONBLOCK)
        return real(file, command, value)

    deadly = []
    usual = signal.signal(signal.SIGIO, lambda *_: deadly.append(1))
    monkeypatch.setattr(fcntl, "fcntl", interrupt)
    add(log)
    signal.signal(signal.SIGIO, usual)
    assert not deadly


def test_a_reader_is_no_obstacle(log):
    with log.open("rb") as file:
        add(log)
        assert file.read() == OLD


@linux
def test_a_writer_that_slips_in_and_stays_is_reported(log, monkeypatch):
    files = []
    before(monkeypatch, drafts.Draft, "put_in_place", lambda: files.append(log.open("ab")))
    with pytest.raises(Unconfirmed):
        add(log)
    files[0].close()


def test_a_second_shake_neither_writes_nor_tidies_meanwhile(log, monkeypatch):
    def rival():
        drop_draft(log)
        with pytest.raises(Held, match="Another shake"):
            add(log)

    before(monkeypatch, drafts.Draft, "finish", rival)
    add(log)
    assert log.read_bytes() == OLD + BATCH


@pytest.mark.parametrize("next_step", [drop_draft, add])
def test_the_draft_of_a_killed_write_goes(log, next_step):
    drafts.name_for(log).write_bytes(OLD + b"half")
    next_step(log)
    assert not drafts.name_for(log).exists() and b"half" not in log.read_bytes()


@pytest.mark.parametrize("packed", [bytes, pack])
@pytest.mark.parametrize("old", [OLD, OLD.rstrip()])
def test_the_writer_and_a_follower_both_read_on_from_where_they_were(log, packed, old):
    log.write_bytes(packed(old))
    writer, follower = LogFile(log), LogFile(log)
    for each in (writer, follower):
        ((_, first),) = each.read()
    ((_, place),) = writer.rehearse(BATCH)
    assert place.drafted and place.fetch() == {"n": 2} and log.read_bytes() == packed(old)
    writer.commit()
    assert not writer.was_rewritten()
    assert not writer.has_news() and not place.drafted and place.fetch() == {"n": 2} and place.line == 2
    assert follower.has_news() and not follower.was_rewritten()
    assert [record for record, _ in follower.read()] == [{"n": 2}] and first.fetch() == {"n": 1}
    append(log, packed(LATE))
    assert not writer.was_rewritten()
    assert [(record, place.line) for record, place in writer.read()] == [({"n": 3}, 3)]


@pytest.mark.parametrize("same_time", [True, False])
def test_an_editors_new_file_is_read_afresh(log, same_time):
    padding = OLD * (0 if same_time else 99)
    log.write_bytes(OLD + padding)
    follower = LogFile(log)
    list(follower.read())
    (edited := log.with_name("edited")).write_bytes(LATE + padding + BATCH)
    os.utime(edited, ns=(1, log.stat().st_mtime_ns + (0 if same_time else 10**9)))
    edited.replace(log)
    assert follower.was_rewritten()


def test_nothing_is_committed_over_an_unfinished_record(log):
    append(log, b'{"half')
    writer = LogFile(log)
    list(writer.read())
    list(writer.rehearse(BATCH))
    with pytest.raises(Held, match="unfinished"):
        writer.commit()
    assert log.read_bytes() == OLD + b'{"half'
