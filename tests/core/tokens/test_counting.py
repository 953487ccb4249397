import hashlib
import inspect
from contextlib import closing

import pytest
from tiktoken_ext import openai_public

from shake_core.tokens import vocabulary
from shake_core.tokens.counting import CountingProcess, TokenCache, count_here
from tests.support.story import REPLY, WIDE, bulk


def test_the_table_and_the_pattern_are_the_ones_that_tiktoken_pins(monkeypatch):
    assert hashlib.sha256(vocabulary.table()).hexdigest() in inspect.getsource(openai_public.o200k_base)
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda *_, **__: {})
    assert openai_public.o200k_base()["pat_str"] == vocabulary.PATTERN
    ranks = [int(rank) for rank in vocabulary.table().split()[1::2]]
    assert ranks == list(range(len(ranks)))


def test_slices_and_child_processes_change_no_count():
    texts = [REPLY * 80, WIDE * 60, bulk("LONG", 9000), "", "hello world", "so much " * 2**17]
    with closing(CountingProcess()) as child:  # It has one thread, so it forks.
        assert child(texts) == [len(vocabulary.encoding().encode_ordinary(text)) for text in texts]


@pytest.mark.parametrize(
    "text", [" " * 2**20, "<|endoftext|>", "\ud83d"], ids=["spaces", "special", "surrogate"]
)
def test_awkward_text_is_counted_the_same_here_and_in_a_child(text):
    with closing(CountingProcess()) as child:
        assert child([text]) == count_here([text]) > [0]


def test_the_cache_holds_no_text_and_is_safe_to_damage(tmp_path):
    path, counted = tmp_path / "cache", []

    def counts():
        cache = TokenCache(path, lambda texts: counted.extend(texts) or list(map(len, texts)))
        result = cache.count(["SECRET", "other", "SECRET"])
        cache.save()
        return result

    assert counts() == counts() == [6, 5, 6] and counted == ["SECRET", "other"]
    assert b"SECRET" not in path.read_bytes()
    path.write_bytes(path.read_bytes()[:-8] + b"\x09" * 8)
    assert counts() == [6, 5, 6]
