"""Token counts, remembered by a hash of the text so that they are never stale and hold no log text."""

import marshal
import sys
import threading
from array import array
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from xxhash import xxh3_64_digest, xxh3_64_intdigest

from shake_core.model.callbacks import Count, Progress
from shake_core.model.errors import ShakeError
from shake_core.model.language import tr
from shake_core.store.files import write_atomically
from shake_core.store.home import Home

if TYPE_CHECKING:
    from subprocess import Popen


_MAGIC = b"shake o200k 1\n"
_BATCH = 2 << 20


def count_here(texts: Sequence[str]) -> list[int]:
    from shake_core.tokens.vocabulary import count_tokens

    return count_tokens(texts)


class CountingProcess:
    """Counts in a child process, started on first use. Building the vocabulary holds the interpreter for
    a sixth of a second, in which a screen would stall and no log could be read.
    """

    def __init__(self) -> None:
        self._process: Popen[bytes] | None = None
        self._lock = threading.Lock()

    def start(self) -> "Popen[bytes]":
        """Have the vocabulary load now, while the caller does something else."""
        from subprocess import DEVNULL, PIPE, Popen

        if self._process is None:
            program = [sys.executable, "-P", str(Path(__file__).with_name("vocabulary.py"))]
            self._process = Popen(program, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
        return self._process

    def __call__(self, texts: Sequence[str]) -> list[int]:
        with self._lock:
            process = self.start()
            requests, answers = process.stdin, process.stdout
            assert requests and answers
            try:
                marshal.dump(list(texts), requests)
                requests.flush()
                counts: list[int] = marshal.load(answers)
            except (OSError, EOFError, ValueError):
                self.close()
                raise ShakeError(tr("The token counter stopped unexpectedly; try again.")) from None
            return counts

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()


@contextmanager
def counting_ahead(home: Home, log: Path | None) -> Iterator[Count]:
    """For a log that has not been counted before, has the vocabulary built while the caller reads it."""
    with closing(CountingProcess()) as count:
        if not (log and home.token_cache(log).exists()):
            count.start()
        yield count


class TokenCache:
    """The counts of one session. Its file is safe to delete, and is ignored if it is damaged."""

    def __init__(self, path: Path, count: Count = count_here) -> None:
        self._path = path
        self._count = count
        self._known: dict[int, int] | None = None
        self._unsaved = False

    def count(self, texts: Sequence[str], progress: Progress | None = None) -> list[int]:
        if self._known is None:
            self._known = self._load()
        known = self._known
        hashes = [xxh3_64_intdigest(text.encode("utf-8", "surrogatepass")) for text in texts]
        missing = {key: text for key, text in zip(hashes, texts, strict=True) if key not in known}
        batch: dict[int, str] = {}
        size = 0
        for done, (key, text) in enumerate(missing.items(), 1):
            batch[key] = text
            size += len(text) + 64
            if (progress and size >= _BATCH) or done == len(missing):
                known.update(zip(batch, self._count(list(batch.values())), strict=True))
                self._unsaved = True
                batch, size = {}, 0
                if progress:
                    progress(done / len(missing))
        return [known[key] for key in hashes]

    def save(self) -> None:
        if self._unsaved and self._known:
            body = array("Q", [*self._known, *self._known.values()]).tobytes()
            with suppress(OSError):
                write_atomically(self._path, _MAGIC + xxh3_64_digest(body) + body, durable=False)
            self._unsaved = False

    def _load(self) -> dict[int, int]:
        try:
            data = self._path.read_bytes()
        except OSError:
            return {}
        body = data[len(_MAGIC) + 8 :]
        if not data.startswith(_MAGIC + xxh3_64_digest(body)):
            return {}
        numbers = array("Q", body)
        half = len(numbers) // 2
        return dict(zip(numbers[:half], numbers[half:], strict=True))
