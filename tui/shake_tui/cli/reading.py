"""The commands that list, find and read what has been removed."""

import sys
from collections.abc import Sequence
from functools import partial

import click

import shake_core as core
from shake_core import tr, tr_later
from shake_tui.cli import options, output
from shake_tui.cli.options import ABOUT_SESSION, Overrides, open_session
from shake_tui.cli.parsing import command
from shake_tui.format import json_output, reports


@command("refs", tr_later("List the removed fragments."), ABOUT_SESSION)
@options.session
@options.as_json
def refs(name: str | None, as_json: bool) -> None:
    fragments = open_session(name, to_read=True).fragments()
    output.answer(as_json, partial(json_output.fragments, fragments), partial(reports.fragments, fragments))


@command("read", tr_later("Print a page of a removed fragment."), ABOUT_SESSION)
@click.argument("words", metavar="[SESSION] REF", nargs=-1, shell_complete=options.complete_session_or_ref)
@click.option("--offset", metavar="N", type=int, default=0, help=tr_later("Start at this character."))
@click.option("--limit", metavar="N", type=int, help=tr_later("Print at most this many characters."))
@click.option("--all", "whole", is_flag=True, help=tr_later("Print the whole fragment."))
@options.as_json
@options.settings
def read(
    words: Sequence[str], offset: int, limit: int | None, whole: bool, as_json: bool, overrides: Overrides
) -> None:
    usage = tr("Give one ref, as `shake refs` shows it.")
    name, ref = options.session_and_last(words, usage)
    if name is None and not options.is_ref(ref):
        raise click.UsageError(usage)
    if whole and limit is not None:
        raise click.UsageError(tr("Give --limit or --all, not both."))
    session = open_session(name, overrides, to_read=True)
    page = session.read(ref, offset, limit)
    if whole:
        page = core.Page(session.text(ref)[page.offset :], page.offset, page.total_length, None, True)
    if as_json or sys.stdout.isatty():
        output.answer(as_json, lambda: page, lambda: page.text)
    else:  # A pipe or a file gets the text exactly.
        sys.stdout.buffer.write(page.text.encode("utf-8", "surrogatepass"))
    if not (page.done or as_json):
        more = tr(
            "{total:,} characters in all; go on with --offset {offset}, or use --all.",
            total=page.total_length,
            offset=page.next_offset,
        )
        output.remark(f"\n{more}")


@command("find", tr_later("Find text in all that has been removed, whatever its case."), ABOUT_SESSION)
@click.argument("words", metavar="[SESSION] TEXT", nargs=-1, shell_complete=options.complete_session)
@click.option("--ref", metavar="REF", help=tr_later("Look only in this fragment."))
@options.as_json
def find(words: Sequence[str], ref: str | None, as_json: bool) -> None:
    name, query = options.session_and_last(words, tr("Give the text to find, in quotes if it has spaces."))
    found = open_session(name, to_read=True).find(query, ref)
    output.answer(as_json, lambda: found, partial(reports.found, found, query))
