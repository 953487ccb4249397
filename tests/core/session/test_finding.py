import pytest

import shake_core as core
from shake_core import Refused, Settings
from tests.support.scribes import SCRIBES
from tests.support.story import STORY, Call, Look, Run, Say, bulk

ODD = "İİ 😀\ud83d ΟΔΟΣ Größe a.*b [x]\n"


def shaken(scribe, *steps, deep=False):
    session = scribe.play([("Go.", [*steps, [Say("Done.")]]), STORY[3]]).session()
    assert core.apply(session, deep=deep).refs
    return session


@pytest.mark.parametrize(
    ("query", "original"),
    [
        ("GRÖßE", "Größe"),
        ("οδος", "ΟΔΟΣ"),
        ("A.*B [", "a.*b ["),
        ("上下文", "上下文"),
        ("\ud83d ", "\ud83d "),
    ],
)
def test_an_offset_can_be_passed_to_read(scribe, query, original):
    session = shaken(scribe, [Run("a", ODD + bulk("A") + "第一 上下文")])
    (match,) = session.find(query).matches
    assert session.read(match.ref, match.offset, len(query)).text == original
    assert original in match.excerpt and "cat a" in match.label
    assert list(core.matches_in(session.text(match.ref), query)) == [
        (match.offset, match.offset + len(query))
    ]


def test_the_answer_is_bounded_and_no_fragment_crowds_out_another(scribe):
    session = shaken(scribe, [Run("a", bulk("A") + "needle")], [Run("b", "needle " * 3000)])
    found = session.find("NEEDLE")
    assert (len(found.matches), found.more) == (20, 2981) and len({match.ref for match in found.matches}) == 2
    assert sum(len(match.excerpt) for match in found.matches) < 6200
    only = session.find("needle", session.fragments()[0].ref)
    assert (len(only.matches), only.more) == (1, 0)


def test_matches_that_lie_together_do_not_repeat_one_excerpt(scribe):
    session = shaken(
        scribe, [Run("a", bulk("A") + "pin one, pin two\n" + bulk("B") + "pin three" + bulk("C"))]
    )
    first, second, third = (len(match.excerpt) for match in session.find("pin ").matches)
    assert first == third > 1000 and second < 100


def test_text_in_a_calls_arguments_is_found_as_it_was_written(scribe):
    content = bulk("A") + 'print("你好")\n\tdone'
    session = shaken(scribe, [Call("write", {"path": "a.py", "content": content}, "Written.")], deep=True)
    assert len(session.find('print("你好")\n\tdone').matches) == 1


def test_only_what_this_session_has_out_is_searched(scribe):
    session = shaken(scribe, [Run("a", bulk("MINE"))])
    stranger = shaken(SCRIBES[scribe.name](seed=2), [Run("a", bulk("THEIRS"))])
    assert session.find("MINE").matches and not session.find("THEIRS").matches
    assert not session.find("RECENT1").matches
    with pytest.raises(Refused, match="has no fragment"):
        session.find("THEIRS", stranger.fragments()[0].ref)
    core.undo(session)
    assert not session.find("MINE").matches


def test_an_images_data_is_not_text():
    scribe = SCRIBES["pi"]().play([("Look.", [[Look()], [Say("A dot.")]]), *STORY])
    session = scribe.session(settings=Settings(protected_tokens=0))
    core.apply(session, deep=True)
    assert any("iVBORw0KGgo" in session.text(fragment.ref) for fragment in session.fragments())
    assert not session.find("iVBORw0KGgo").matches


@pytest.mark.parametrize("query", ["", " \n", "x" * 501])
def test_a_query_has_to_be_some_text(query):
    with pytest.raises(Refused, match="1 to 500 characters"):
        SCRIBES["pi"]().play().session().find(query)
