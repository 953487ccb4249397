"""The rehearsal passes a batch that does what was meant, and no other."""

import pytest
from msgspec.structs import replace

from shake_core import Kind, PartKind, Refused, Role, Settings
from shake_core.hosts.transcript import Transcript
from shake_core.log.file import LogFile
from shake_core.model.change import Change, Edit, Fold, Unfold
from shake_core.model.context import Context, Mark, Message, Part, Traits
from shake_core.model.fragments import Fragment, Piece
from shake_core.model.text import checksum
from shake_core.operations.rehearsal import rehearse

REF = "shake:1:000001:1:0"
FRAGMENT = Fragment(REF, Kind.TOOL_TEXT, "", 4, checksum("BULK"), (Piece("result", ("text",)),), 0)


def message(key, role, *parts, **facts):
    """Each part is its text, or its kind, text and call id."""
    parts = [(PartKind.TEXT, part, "") if isinstance(part, str) else part for part in parts]
    built = [Part(kind, text, key, (index,), call_id=call) for index, (kind, text, call) in enumerate(parts)]
    return Message(key, role, tuple(built), **facts)


THOUGHT, CALL, IMAGE = (PartKind.THINKING, "Hm.", ""), (PartKind.CALL, "{}", "c1"), (PartKind.IMAGE, "", "")
WITHHELD = (PartKind.WITHHELD, "Hm.", "")
PROMPT = message("prompt", Role.USER, "Read it.", IMAGE)
STEP = message("step", Role.ASSISTANT, THOUGHT, CALL)
RESULT = message("result", Role.TOOL, "BULK", call_id="c1")
ANSWER = message("answer", Role.ASSISTANT, "Done.")
BEFORE = [PROMPT, STEP, RESULT, ANSWER]

SHAKEN = message("result", Role.TOOL, "[gone]", call_id="c1", refs=(REF,))
PASTED = message("prompt", Role.USER, "Read it.", "[gone]")
EDIT = {"edits": [Edit(RESULT, {RESULT.parts[0]: "[gone]"}, (FRAGMENT,))]}
UNDO = {"edits": [Edit(SHAKEN, {SHAKEN.parts[0]: "BULK"}, restored=(REF,))]}
FOLD = {"folds": [Fold([STEP, RESULT], "Digest", (FRAGMENT,), ())]}
CONTROL = message("control", Role.ASSISTANT, (PartKind.CALL, "{}", "d1"), mark=Mark.CONTROL)
DIGEST = message("digest", Role.USER, "Digest", mark=Mark.DIGEST, refs=(REF,))
AS_RESULT = replace(DIGEST, role=Role.TOOL, call_id="d1")
UNFOLD = {"unfolds": [Unfold(AS_RESULT, {})]}
FOLDED = [PROMPT, CONTROL, AS_RESULT, ANSWER]


class Staged(Transcript):
    """Once it has been fed a batch, its context is whatever the test says."""

    def _feed(self, record, place):
        self.fed = record["n"]

    def context(self):
        assert self.fed
        return Context.of(self.after, Traits())

    def versions(self, key):
        yield {"text": self.original}


@pytest.fixture
def run(tmp_path):
    def run(before, change, after, *, lines=b'{"n":1}\n', original="BULK", known=(FRAGMENT,)):
        (tmp_path / "log").write_bytes(b'{"n":0}\nnot json\n')
        transcript = Staged(LogFile(tmp_path / "log"), tmp_path)
        transcript.read()
        transcript.after, transcript.original = after, original
        transcript.ledger.enter(known)
        change = Change("000001", 1, Settings(), False, **change)
        return rehearse(transcript, Context.of(before, Traits()), change, lines)

    return run


SOUND = {
    "a placeholder": (BEFORE, EDIT, [PROMPT, STEP, SHAKEN, ANSWER]),
    "its undo": ([PROMPT, STEP, SHAKEN, ANSWER], UNDO, BEFORE),
    "thinking that leaves": (
        BEFORE,
        EDIT | {"thinking": STEP.parts[:1]},
        [PROMPT, message("step", Role.ASSISTANT, WITHHELD, CALL), SHAKEN, ANSWER],
    ),
    "an excerpt": (
        BEFORE,
        {"edits": [Edit(ANSWER, {ANSWER.parts[0]: "[gone]"})]},
        [*BEFORE[:3], message("new", Role.USER, "[gone]", excerpt=True)],
    ),
    "an image": (
        BEFORE,
        {"edits": [Edit(PROMPT, {PROMPT.parts[1]: "[gone]"})]},
        [PASTED, *BEFORE[1:]],
    ),
    "an image that comes back": (
        [PASTED, *BEFORE[1:]],
        {"edits": [Edit(PASTED, {}, blocks={PASTED.parts[1]: {"type": "image"}})]},
        BEFORE,
    ),
    "a fold of one message": (BEFORE, {"folds": [Fold([ANSWER], "Digest", (), ())]}, [*BEFORE[:3], DIGEST]),
    "a digest": (BEFORE, FOLD, [PROMPT, DIGEST, ANSWER]),
    "a digest as a result": (BEFORE, FOLD, FOLDED),
    "a digest of a digest": (
        FOLDED,
        {"folds": [Fold(FOLDED[1:], "Digest", (), ())]},
        [PROMPT, CONTROL, AS_RESULT],
    ),
    "a silent fold": (
        BEFORE,
        {"folds": [Fold([STEP, RESULT], "", (FRAGMENT,), ())]},
        [PROMPT, message("digest", Role.USER, WITHHELD, mark=Mark.DIGEST), ANSWER],
    ),
    "an unfold": (FOLDED, UNFOLD, BEFORE),
    "a call that never had a result": ([STEP, *BEFORE], EDIT, [STEP, PROMPT, STEP, SHAKEN, ANSWER]),
}

CHANGED, PARTED = "other messages would change", "parted from its result"
UNSOUND = {
    "nothing happens": (BEFORE, EDIT, BEFORE, CHANGED),
    "a message is lost": (BEFORE, EDIT, [PROMPT, STEP, SHAKEN], CHANGED),
    "a message is doubled": (BEFORE, EDIT, [PROMPT, STEP, SHAKEN, ANSWER, ANSWER], CHANGED),
    "the order changes": (BEFORE, EDIT, [PROMPT, STEP, ANSWER, SHAKEN], CHANGED),
    "other text changes": (
        BEFORE,
        EDIT,
        [PROMPT, STEP, SHAKEN, replace(ANSWER, parts=PROMPT.parts[:1])],
        CHANGED,
    ),
    "a role changes": (BEFORE, EDIT, [PROMPT, STEP, SHAKEN, replace(ANSWER, role=Role.USER)], CHANGED),
    "an error passes for a success": (
        [PROMPT, STEP, replace(RESULT, error=True), ANSWER],
        {"edits": [Edit(ANSWER, {ANSWER.parts[0]: "Done."})]},
        BEFORE,
        CHANGED,
    ),
    "thinking becomes text": (
        BEFORE,
        EDIT,
        [PROMPT, message("step", Role.ASSISTANT, "Hm.", CALL), SHAKEN, ANSWER],
        CHANGED,
    ),
    "an image is lost": (
        BEFORE,
        EDIT,
        [replace(PROMPT, parts=PROMPT.parts[:1]), STEP, SHAKEN, ANSWER],
        CHANGED,
    ),
    "a result answers another call": (
        BEFORE,
        EDIT,
        [PROMPT, STEP, replace(SHAKEN, call_id="c2"), ANSWER],
        CHANGED,
    ),
    "stale thinking stays": (
        BEFORE,
        EDIT | {"thinking": STEP.parts[:1]},
        [PROMPT, STEP, SHAKEN, ANSWER],
        CHANGED,
    ),
    "the digest is missing": (BEFORE, FOLD, [PROMPT, ANSWER], CHANGED),
    "the digest says something else": (
        BEFORE,
        FOLD,
        [PROMPT, replace(DIGEST, parts=ANSWER.parts), ANSWER],
        CHANGED,
    ),
    "a digest has no call": (BEFORE, FOLD, [PROMPT, AS_RESULT, ANSWER], PARTED),
    "a digest's call stays behind": (FOLDED, UNFOLD, [PROMPT, CONTROL, *BEFORE[1:]], PARTED),
    "an unfold brings no result": (FOLDED, UNFOLD, [PROMPT, STEP, ANSWER], PARTED),
    "an unfold brings a result twice": (FOLDED, UNFOLD, [PROMPT, STEP, RESULT, RESULT, ANSWER], PARTED),
    "an unfold loses a message": (FOLDED, UNFOLD, BEFORE[:3], CHANGED),
    "an unfold changes the order": (FOLDED, UNFOLD, [ANSWER, STEP, RESULT, PROMPT], CHANGED),
    "an unfold brings nothing back": (FOLDED, UNFOLD, [PROMPT, ANSWER], CHANGED),
    "an unfold leaves the digest": (FOLDED, UNFOLD, [*FOLDED[:3], *BEFORE[1:]], "placeholder would stay"),
}


@pytest.mark.parametrize("case", SOUND)
def test_what_was_meant_passes(run, case):
    assert run(*SOUND[case]).messages == SOUND[case][2]


@pytest.mark.parametrize("case", UNSOUND)
def test_anything_else_is_refused(run, case):
    *staging, problem = UNSOUND[case]
    with pytest.raises(Refused, match=problem):
        run(*staging)


@pytest.mark.parametrize(
    ("fault", "problem"),
    [
        ({"original": "OTHER"}, "fails its checksum"),
        ({"known": ()}, "no fragment"),
        ({"lines": b'{"n":1}\n{"m":1}\n'}, "'n' is missing"),
        ({"lines": b'{"n":1}\n{"n":\n'}, "could not be read again"),
    ],
)
def test_a_batch_that_cannot_be_read_back_is_refused(run, fault, problem):
    with pytest.raises(Refused, match=problem):
        run(*SOUND["a placeholder"], **fault)
