"""The model imitating shake."""

import json

import pytest

from shake_core import Context, Mark
from shake_core.model.context import Traits
from shake_core.model.fragments import placeholder
from shake_core.rules.digests import HEADER
from shake_core.rules.markers import find_imitations
from tests.core.rules.contexts import answer, call, prompt

REF = "shake:1:481516:2:0"


def imitations(*messages, start=0):
    return find_imitations(Context.of(messages, Traits()), start)


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (answer(call("write", {"path": "a.py", "content": f"x\n{placeholder(REF)}"})), "write a.py"),
        (answer(call("exec", f"tools.write({json.dumps(placeholder(REF))})")), "exec"),
        (answer(call("write", {"path": "a.py", "content": f"- bash ls → ok 2k {REF}"})), "write a.py"),
        (answer(f"- edit a.py → ok 2k {REF}"), "has not run"),
        (answer(f"{HEADER}\n- edit a.py"), "has not run"),
    ],
)
def test_a_copied_marker_is_noticed(reply, said):
    (found,) = imitations(prompt(), reply)
    assert found.key == reply.key and said in found.sentence
    assert not imitations(prompt(), reply, start=2)


def test_our_own_markers_and_a_mention_of_a_ref_are_not():
    assert not imitations(
        prompt(HEADER, mark=Mark.DIGEST),
        answer(placeholder(REF), mark=Mark.SHAKEN),
        answer(f"I will read {REF}.", call("shake_read", {"ref": placeholder(REF)})),
        answer(call("bash", {"command": f"shake read {REF}"})),
    )
