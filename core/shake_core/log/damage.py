"""Lines that cannot be read, and what to tell the user about them."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from shake_core.model.errors import LogError
from shake_core.model.language import tr, tr_count

_NAMED = 5


class Damage(Struct, frozen=True):
    line: int
    problem: str
    """Translated, and worded to follow "Line 7"."""
    garbled: bool = True
    """The line is no record to any reader. Otherwise the host may well see what shake cannot."""


class LineError(LogError):
    """Something is wrong with one line. Where the rest of the log is of use, it becomes a `Damage`."""

    def __init__(self, path: Path, line: int, problem: str) -> None:
        super().__init__(
            tr(
                "Line {line} of {path} {problem}; shake left the log as it is.",
                line=f"{line:,}",
                path=path,
                problem=problem,
            )
        )
        self.problem = problem


def what_is_wrong(line: bytes, error: ValueError) -> str:
    if b"}\r{" in line:
        return tr("holds several records with bare carriage returns between them, not newlines")
    if line.strip() in (b"[", b"{"):
        return tr("starts JSON that is laid out over many lines, where a log has one record a line")
    if b"\0" in line:
        return tr("holds NUL bytes")
    return tr("is not valid UTF-8") if isinstance(error, UnicodeError) else tr("is not valid JSON")


def describe(damaged: Sequence[Damage], path: Path) -> list[str]:
    """A sentence for each of the first few lines, and one for the rest."""
    sentences = [
        tr(
            "Line {line} of {name} {problem}, so what it held is left out.",
            line=f"{damage.line:,}",
            name=path.name,
            problem=damage.problem,
        )
        for damage in damaged[:_NAMED]
    ]
    if rest := damaged[_NAMED:]:
        sentences.append(
            tr_count(
                "{count} more line is left out: line {line}.",
                "{count} more lines are left out, the last of them line {line}.",
                len(rest),
                line=f"{rest[-1].line:,}",
            )
        )
    return sentences
