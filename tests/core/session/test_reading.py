"""Reading fragments back: the right version, exactly, and at a cost that is linear."""

import pytest
from msgspec.structs import replace

import shake_core as core
from shake_core import Kind, LogError, Refused, Settings
from shake_core.log.file import Place
from shake_core.model.fragments import Fragment, Piece
from shake_core.model.text import checksum
from shake_core.session.reading import Page, crc, find_fragment, fragment_text, fragment_texts, page_of
from shake_core.store.originals import Vault
from tests.support.story import STORY, Say

PAGING = Settings(read_default_limit=3, read_max_limit=4)


class Versions(dict):
    def versions(self, key):
        return iter(self.get(key, ()))


def fragment(ref, *texts, copy=""):
    """Of the field `t` of the records 0, 1 and so on."""
    pieces = tuple(Piece(str(key), ("t",), crc=crc(text)) for key, text in enumerate(texts))
    return Fragment(ref, Kind.TOOL_TEXT, "", 0, checksum("".join(texts)), pieces, 0, copy=copy)


def test_each_piece_comes_from_the_version_that_it_was_cut_from():
    log = Versions({"0": [{"t": "new"}, {}, {"t": "old\ud83d"}], "1": [{"t": "!"}]})
    fragments = [fragment("a", "old\ud83d", "!"), fragment("b", "new"), fragment("lost", "other")]
    assert fragment_texts(log, None, iter(fragments)) == {"a": "old\ud83d!", "b": "new"}


def test_text_that_fails_the_checksum_is_never_served():
    forged = replace(fragment("a", "public"), pieces=(Piece("0", ("t",)),))
    with pytest.raises(LogError, match="checksum"):
        fragment_text(Versions({"0": [{"t": "secret"}]}), None, forged)


def test_the_copy_fills_in_what_the_log_has_lost(tmp_path):
    vault, (name, data) = Vault(tmp_path), Vault.pack({"1": {"t": " !"}})
    vault.keep(name, data, tmp_path / "log")
    log = Versions({"0": [{"t": "kept"}]})
    fragments = [fragment("a", "kept", " !", copy=name), fragment("b", "kept", "?", copy=name)]
    assert fragment_texts(log, vault, fragments) == {"a": "kept !"}
    assert fragment_text(log, vault, fragments[0]) == "kept !"
    assert fragment_texts(log, None, fragments) == {}


def test_a_copy_under_another_name_is_not_served(tmp_path):
    (name, _), (_, other) = Vault.pack({"0": {"t": "mine"}}), Vault.pack({"0": {"t": "theirs"}})
    Vault(tmp_path).keep(name, other, tmp_path / "log")
    assert Vault(tmp_path).record(name, "0") is None


@pytest.mark.parametrize(
    ("offset", "limit", "page"),
    [
        (0, None, Page("a😀c", 0, 5, 3, False)),
        (1, 4, Page("😀cde", 1, 5, None, True)),
        (3, 1, Page("d", 3, 5, 4, False)),
        (5, 1, Page("", 5, 5, None, True)),
    ],
)
def test_a_page(offset, limit, page):
    assert page_of("a😀cde", offset, limit, PAGING) == page


@pytest.mark.parametrize(
    ("offset", "limit"), [(-1, 1), (6, 1), (True, 1), ("0", 1), (0, 0), (0, 5), (0, 1.0)]
)
def test_a_page_out_of_bounds(offset, limit):
    with pytest.raises(Refused, match="whole number"):
        page_of("a😀cde", offset, limit, PAGING)


def test_only_a_ref_exactly_as_it_stands_is_found(scribe):
    session = scribe.play().session()
    ref = core.apply(session).refs[0]
    assert find_fragment(session.transcript, ref).ref == ref
    for near in (ref + " ", ref[:-1], ref.upper(), [ref], None):
        with pytest.raises(Refused, match="no fragment"):
            find_fragment(session.transcript, near)


def test_many_blocks_in_one_reply_cost_no_more_parsing_than_a_few(scribe, monkeypatch):
    fetches = []
    monkeypatch.setattr(Place, "fetch", lambda place, real=Place.fetch: fetches.append(1) or real(place))
    blocks = [f"```\n{f'block {number} 😀 ' * 30}\n```" for number in range(120)]
    scribe.play([("Write.", [[Say("\n\n".join(blocks))]]), STORY[-1]])
    session = scribe.session(settings=Settings(assistant_block_min_tokens=30))
    core.apply(session)
    texts = fragment_texts(session.transcript, session.vault, session.fragments())
    assert set(blocks) <= set(texts.values())
    core.undo(session)
    assert len(fetches) < 60
