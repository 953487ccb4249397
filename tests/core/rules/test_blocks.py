import pytest
from hypothesis import given
from hypothesis import strategies as st

from shake_core.rules.blocks import find_blocks


def found(text):
    return [text[block.start : block.end] for block in find_blocks(text)]


@pytest.mark.parametrize(
    "block",
    [
        "```\ncode\n```",
        "~~~py\ncode\n~~~",
        "      ```\ncode\n  `````  ",
        "````\n```\ninner\n```\n````",
        "```\n~~~\n``` not a close\n```",
        "```\n<a>\n</b>\n```",
        "```\r\ncode\r\n```\r",
        "<report>\ntext\n</report>",
        "<my_tag-name a=\"1\" b='x'>\ntext\n   </my_tag-name>",
        "<a>\n<a>\n</a>\n</a>",
        "<a>\n<b>\n  text\n  </b>\n</a>",
        "<a>\n<br/>\n<b>inline</b>\n</a>",
        "<a>\n```\n</a>\n```\n</a>",
        "<a>\n<!--\n</a>\n```\n-->\n</a>",
        "<a>\n<![CDATA[\n</b>\n]]>\n</a>",
        "<a>\n<!-- one --> <!-- two\n</b>\n-->\n</a>",
    ],
)
def test_the_outermost_complete_block_is_found_without_its_last_newline(block):
    assert found(f"before\n{block}\nafter") == found(block) == [block]


@pytest.mark.parametrize(
    "text",
    [
        "```\nnever closed",
        "````\nshort\n```",
        "```\nother\n~~~",
        "``\ntwo\n``",
        "```\nswallows\n<a>\n</a>",
        "  <a>\nindented\n</a>",
        "<A>\nupper\n</A>",
        "<a> text\n</a>",
        "<a>\nnever closed",
        "<a>\n</b>\n</a>",
        "<a>\n<b>\n</a>\n</b>",
        "<a>\n<b>\n</b>",
        "<a>\n</stray>\n<b>\n</b>\n</a>",
        "<a>\n  <b>\n  </b>\n</a>",
        "<a>\n<!--\nnote\n--></b>\n</a>",
        "<a>\n<b><!-- note -->\n</a>",
        "<a>\n<![CDATA[raw]]></b>\n</a>",
        '<a b="1 > 0">\n</a>',
        "<a>\r\n</a>\r\n",
        "\x1c```\ncode\n```",
        "<a/>\n</a>",
        "<!--\n<a>\n</a>\n```\n```\n-->",
        "```\u2028code\u2028```",
    ],
)
def test_these_are_not_blocks(text):
    assert found(text) == []


def test_blocks_after_a_spoilt_one_are_found_in_order():
    assert found("<a>\n</b>\n```\n1\n```\r\n</a>\n<c>\n</c>") == ["```\n1\n```\r", "<c>\n</c>"]


def test_a_fence_inside_a_tag_that_never_closes_is_a_block():
    assert found("<a>\n```\n1\n```") == ["```\n1\n```"]


LINES = [
    "```",
    "````",
    "~~~",
    " ```x",
    "<a>",
    "</a>",
    " </a>",
    "<b c='>'>",
    "</b>",
    "<!--",
    "-->",
    "<![CDATA[",
    "]]>",
    "",
    "😀\r",
]


@given(st.lists(st.sampled_from(LINES) | st.text(max_size=6), max_size=30).map("\n".join))
def test_blocks_are_whole_lines_in_order_and_complete_by_themselves(text):
    position = 0
    for block in find_blocks(text):
        assert position <= block.start < block.end
        assert text[block.start - 1 : block.start] in ("", "\n") or not block.start
        assert text[block.end : block.end + 1] in ("", "\n")
        assert len(find_blocks(text[block.start : block.end] + "\n")) == 1
        position = block.end
