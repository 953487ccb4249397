import pytest

from shake_core.model.context import Mark, Media, PartKind, Role
from shake_core.tokens.media import PDF
from shake_core.tokens.providers import provider_of
from shake_core.tokens.weights import UNMEASURED_IMAGE, weigh
from tests.core.tokens.building import Talk, count, thinking


def weight(model, media, media_type="image/png"):
    talk = Talk(model).add(Role.USER, (PartKind.IMAGE, "", {"name": media_type, "media": media}))
    return weigh(talk.context, count)[0][0]


@pytest.mark.parametrize(
    ("model", "size", "billed"),
    [
        ("claude-opus-5-6", (1400, 840), 1500),
        ("claude-opus-5-6", (8000, 8000), 4784),
        ("claude-sonnet-4-5", (8000, 8000), 1568),
        ("gpt-6.2-sol", (1024, 1024), 1229),
        ("deepseek-flash", (840, 420), 212),
    ],
)
def test_an_image_weighs_what_its_provider_bills(model, size, billed):
    assert weight(model, Media(*size)) * provider_of(model).ratio == pytest.approx(billed, rel=0.07)


def test_an_image_of_unknown_size_weighs_a_screenshot():
    assert weight("claude-opus-5-6", None) == weight("gpt-5.5", Media()) == UNMEASURED_IMAGE


def test_a_document_weighs_by_its_pages():
    one, forty = (weight("claude-opus-5-6", Media(pages=pages), PDF) for pages in (1, 40))
    assert forty == pytest.approx(40 * one, abs=40) and 1500 < one * 1.48 < 3000


@pytest.mark.parametrize(
    ("part", "usage", "expected"),
    [
        (thinking(0, sealed=500), {"reasoning": 1480}, 1000),
        (thinking(40, sealed=500), {"output": 1481}, 1000),
        (thinking(0, sealed=6420), {}, 1000),
        (thinking(900, sealed=6420), {}, 900),
        (thinking(40), {"reasoning": 1480}, 40),
    ],
    ids=["omitted", "summary", "by its seal", "whole", "no seal"],
)
def test_sealed_thinking_weighs_what_was_billed(part, usage, expected):
    talk = Talk("claude-opus-5-6").prompt().answer(part, usage=usage)
    assert weigh(talk.context, count)[1] == [expected, 1]


def test_another_vendor_is_not_billed_for_a_seal():
    talk = Talk("claude-opus-5-6").prompt().answer(thinking(5, sealed=9000))
    talk.model = "gpt-6.2-sol"
    assert weigh(talk.context, count)[1][0] == 5


@pytest.mark.parametrize(
    ("model", "earlier"),
    [
        ("claude-haiku-4-5", 0),
        ("claude-sonnet-4-5", 0),
        ("gpt-5.4", 0),
        ("claude-opus-4-5", 70),
        ("gpt-6", 70),
    ],
)
def test_thinking_of_earlier_turns_weighs_only_where_it_is_sent(model, earlier):
    talk = Talk(model).prompt().answer(thinking(70)).prompt().step(5, thinking(30))
    assert [weigh(talk.context, count)[index][0] for index in (1, 3)] == [earlier, 30]
    assert bool(weigh(talk.answer().context, count)[3][0]) == bool(earlier)


def test_a_digests_own_call_does_not_reopen_the_turn():
    talk = Talk("gpt-5.5").prompt().answer(thinking(70))
    talk.add(Role.ASSISTANT, (PartKind.CALL, "{}", {"call_id": "find"}), mark=Mark.CONTROL)
    talk.add(Role.TOOL, (PartKind.TEXT, "A digest.", {}), call_id="find", mark=Mark.DIGEST)
    assert weigh(talk.context, count)[1][0] == 0
