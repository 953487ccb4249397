"""The text that stands for a run of folded steps, and the fragments that the run leaves.

A host may send a digest in the user's role, so it holds no tool output: only the agent's own words, and a
line for each call. The model reads it, so it is always in English.
"""

import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from shake_core.model.context import Mark, Message, Part, PartKind
from shake_core.model.fragments import Kind, Piece
from shake_core.model.language import tr_count
from shake_core.model.text import one_line
from shake_core.rules.candidates import Candidate, Cut, Template, cut_blocks
from shake_core.rules.reasons import Reason
from shake_core.rules.steps import Run, Step
from shake_core.rules.survey import Blocks, Survey, is_prompt
from shake_core.rules.tools import long_subject, result_label, short_name, subject

HEADER = "[Record of your earlier work, not a user message]"
END = "[End of record]"
LEGEND = "(Each line: call → outcome, size in characters, ref. Use shake_find to search, shake_read to open.)"
"""Follows the header of one digest in each shake."""

_SUBJECT_WIDTH = 60
_OPENING_WIDTH = 80
_FIRST_LINE = re.compile(r":\d+$")
"""Where in a file a read began."""
_EXIT_CODE = re.compile(r"""exit(?:ed with|_| )\s?code["':\s]{0,3}(-?[1-9]\d{0,9})\b""", re.IGNORECASE)

_Section = tuple[Part, int, str]
"""A part, its tokens and its heading in a fragment."""


def digest(survey: Survey, run: Run, *, verbatim_from: int, blocks: Blocks) -> Candidate:
    """The run as a candidate, not yet priced. Prose from that index on is kept, less these blocks."""
    older = [step for step in run if step.start < verbatim_from]
    entries = _merged([entry for step in older for entry in _entries(survey, step, verbatim=False)])
    entries += [entry for step in run[len(older) :] for entry in _entries(survey, step, verbatim=True)]
    body: list[str | int] = []
    cuts: list[Cut] = []
    for entry in entries:
        if isinstance(entry, Part):
            body += "\n", *cut_blocks(entry, blocks.get(entry, ()), cuts)
        else:
            body += entry.text(), len(cuts)
            cuts.append(entry.cut())
    start, stop = run[0].start, run[-1].stop
    label = tr_count(
        "{count} step from {first}",
        "{count} steps from {first}",
        len(run),
        first=cuts[0].label if cuts else "",
    )
    return Candidate(
        key=survey.messages[start].key,
        kind=Kind.STEPS,
        label=label,
        reason=Reason.STEP,
        start=start,
        stop=stop,
        tokens=survey.offsets[stop] - survey.offsets[start],
        cuts=tuple(cuts),
        texts=((None, (HEADER, *body, f"\n{END}")),),
    )


def with_legend(fold: Candidate) -> Candidate:
    ((_, (header, *rest)),) = fold.texts
    return worded(fold, (header, f"\n{LEGEND}", *rest))


def tersely(survey: Survey, fold: Candidate) -> Candidate:
    """With the least that shows where a digest begins and ends, for a run of one or two large results."""
    ((_, (_header, *body, _end)),) = fold.texts
    if survey.gets_notes(fold):  # The call that it answers says what it is.
        return worded(fold, ("[", str(body[0]).lstrip("\n- "), *body[1:], "]"))
    return worded(fold, ("[Record:", *body, "]"))


def worded(fold: Candidate, text: Template) -> Candidate:
    return replace(fold, texts=((None, text),))


def without_lines(survey: Survey, run: Run, reason: Reason, text: Template) -> Candidate:
    """The run as a candidate that leaves just this text. All that it said goes into its fragments."""
    fold = digest(survey, run, verbatim_from=len(survey.messages), blocks={})
    return replace(worded(fold, text), reason=reason)


class _Line(Struct, gc=False):
    """A line of a digest, and the fragment that its ref leads to."""

    about: str
    outcome: str
    kind: Kind
    label: str
    sections: list[_Section]
    tools: tuple[str, ...] = ()
    """The tool of each call that it stands for."""
    topic: str = ""
    """The file or the command of those calls, if others may share the line."""

    def text(self) -> str:
        about = f"{'/'.join(dict.fromkeys(self.tools))} {self.about}".strip()
        if len(self.tools) > 1:
            about += f" ×{len(self.tools)}"
        if self.kind is Kind.IMAGE:
            return f"\n- {about} "
        size = _rounded(sum([len(part.text) for part, _, _ in self.sections]))
        return f"\n- {about} → {f'{self.outcome} {size}'.lstrip()} "

    def cut(self) -> Cut:
        pieces = tuple([Piece(part.record, part.path, heading) for part, _, heading in self.sections])
        return Cut(self.kind, self.label, pieces, sum([tokens for _, tokens, _ in self.sections]))


def _entries(survey: Survey, step: Step, *, verbatim: bool) -> Iterator[_Line | Part]:
    """The lines that stand for a step, and the parts whose prose is kept."""
    if survey.messages[step[-1]].mark is Mark.DIGEST:
        return _words(survey, step[-1], Kind.DIGEST, "digest")
    if is_prompt(survey.messages[step.start]):
        return _words(survey, step.start, Kind.PROMPT, "user")
    return _reply(survey, step, verbatim=verbatim)


def _words(survey: Survey, index: int, kind: Kind, speaker: str) -> Iterator[_Line]:
    if texts := [(part, tokens, "") for part, tokens in survey.parts(index) if part.kind is PartKind.TEXT]:
        opening = one_line(texts[0][0].text.removeprefix(HEADER).lstrip().removeprefix(LEGEND))
        yield _Line(speaker, "", kind, f"{speaker}: {opening}", texts)
    yield from _images(survey, index)


def _reply(survey: Survey, step: Step, *, verbatim: bool) -> Iterator[_Line | Part]:
    """Thinking, and prose that is not kept, are read through the step's first call, to save a line."""
    parts = list(survey.parts(step.start))
    aside = [(part, tokens, "thinking") for part, tokens in parts if _says(part, PartKind.THINKING)]
    prose = [(part, tokens, "said") for part, tokens in parts if _says(part, PartKind.TEXT)]
    if verbatim:
        yield from [part for part, _, _ in prose]
    else:
        aside += prose
    yield from _images(survey, step.start)
    results = {survey.messages[index].call_id: index for index in step[1:]}
    for part, tokens in parts:
        if part.kind is PartKind.CALL:
            yield _call(survey, part, [*aside, (part, tokens, "arguments")], results[part.call_id])
            yield from _images(survey, results[part.call_id])
            aside = []
        elif part.kind is PartKind.OTHER:
            yield _Line(part.name, "", Kind.CALL, part.name, [(part, tokens, "arguments")])
    if aside and prose and not verbatim:
        opening = one_line(prose[0][0].text, _OPENING_WIDTH)
        yield _Line(f"you answered: {opening}", "", Kind.REPLY, f"reply: {opening}", aside)
    elif aside:
        yield _Line("thinking", "", Kind.THINKING, "thinking", aside)


def _call(survey: Survey, call: Part, sections: list[_Section], result: int) -> _Line:
    cwd = survey.context.cwd
    output = [
        (part, size, "result") for part, size in survey.parts(result) if part.kind is not PartKind.IMAGE
    ]
    has_images = len(output) < len(survey.messages[result].parts)  # Their lines have to follow this one.
    return _Line(
        about=subject(call, _SUBJECT_WIDTH, cwd),
        outcome=_outcome(survey.messages[result]),
        kind=Kind.CALL,
        label=result_label(call, cwd),
        sections=sections + output,
        tools=(short_name(call.name),),
        topic="" if has_images else _FIRST_LINE.sub("", long_subject(call, cwd)),
    )


def _images(survey: Survey, index: int) -> Iterator[_Line]:
    for part, tokens in survey.parts(index):
        if part.kind is PartKind.IMAGE:
            yield _Line(part.name, "", Kind.IMAGE, part.name, [(part, tokens, "")])


def _merged(entries: list[_Line | Part]) -> list[_Line | Part]:
    """Calls about the same file or command that ended alike share a line. It stands where the last one
    did, so that a command which failed and then passed reads in that order.
    """
    merged: dict[object, _Line | Part] = {}
    for position, entry in enumerate(entries):
        if not (isinstance(entry, _Line) and entry.topic):
            merged[position] = entry
            continue
        key = entry.topic, entry.outcome
        if isinstance(earlier := merged.pop(key, None), _Line):
            earlier.sections += entry.sections
            earlier.tools += entry.tools
            earlier.about = _FIRST_LINE.sub("", earlier.about)
        merged[key] = earlier or entry
    return list(merged.values())


def _says(part: Part, kind: PartKind) -> bool:
    return part.kind is kind and bool(part.text)


def _outcome(result: Message) -> str:
    if not result.error:
        return "ok"
    # Hosts state the exit code just before or just after the output.
    found = _EXIT_CODE.search(result.text[:200]) or _EXIT_CODE.search(result.text[-100:])
    return f"FAILED (exit {found[1]})" if found else "FAILED"


def _rounded(length: int) -> str:
    if length < 1000:
        return str(length)
    return f"{round(length / 1000)}k" if length < 999_500 else f"{round(length / 1_000_000)}M"
