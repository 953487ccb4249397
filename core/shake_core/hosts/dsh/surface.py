"""DSH's list of the events that the model sees."""

from collections.abc import Iterator

_ENDS = -1


class Surface:
    """Seqs in the model's order. They are linked, so that a replacement costs only its own length."""

    def __init__(self) -> None:
        self._next = {_ENDS: _ENDS}
        self._previous = {_ENDS: _ENDS}

    def __iter__(self) -> Iterator[int]:
        seq = self._next[_ENDS]
        while seq != _ENDS:
            yield seq
            seq = self._next[seq]

    def copy(self) -> "Surface":
        twin = Surface()
        twin._next, twin._previous = self._next.copy(), self._previous.copy()
        return twin

    def append(self, seq: int) -> None:
        self._link(self._previous[_ENDS], seq, _ENDS)

    def span(self, start: int, end: int) -> list[int]:
        seqs = [start]
        while seqs[-1] != end:
            seqs.append(self._next.get(seqs[-1], _ENDS))
            if seqs[-1] == _ENDS:
                break
        if seqs[-1] == _ENDS or start == _ENDS or start not in self._next:
            raise ValueError(f"events {start} to {end} are not a stretch of the context")
        return seqs

    def replace(self, start: int, end: int, seq: int) -> list[int]:
        """Put `seq` in the place of a span, and return that span."""
        replaced = self.span(start, end)
        self._link(self._previous[start], seq, self._next[end])
        for gone in replaced:
            del self._next[gone], self._previous[gone]
        return replaced

    def _link(self, before: int, seq: int, after: int) -> None:
        self._next[before] = self._previous[after] = seq
        self._previous[seq], self._next[seq] = before, after
