"""JSON records: parsing, encoding and paths into them.

orjson is the fast way in. It rejects lone surrogates and rounds integers beyond 64 bits, so whatever is
written again or read back goes through the standard library instead.
"""

import json
from collections.abc import Iterable
from typing import Any

import orjson

Record = dict[str, Any]
JsonPath = tuple[str | int, ...]


def parse(line: bytes | str) -> Any:
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError:
        return parse_exactly(line)


def parse_exactly(line: bytes | str) -> Any:
    return json.loads(line)


def compact(value: Any) -> str:
    """JSON as JavaScript's `JSON.stringify` lays it out."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def encode_lines(records: Iterable[Record]) -> bytes:
    return b"".join(compact(record).encode("utf-8", "backslashreplace") + b"\n" for record in records)


def as_text(value: Any) -> str:
    """A string as it is, and anything else as JSON."""
    if isinstance(value, str):
        return value
    try:
        return orjson.dumps(value).decode()
    except orjson.JSONEncodeError:
        return compact(value)


def string(value: Any) -> str:
    """Insist on a string, so that a misshapen record fails while its line is still known."""
    if type(value) is not str:
        raise TypeError(f"expected text, found {type(value).__name__}")
    return value


def dig(record: Any, path: JsonPath) -> Any:
    for step in path:
        record = record[step]
    return record


def put(record: Record, path: JsonPath, value: Any) -> None:
    dig(record, path[:-1])[path[-1]] = value
