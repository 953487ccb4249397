"""The items that Codex would load, and every version of each that the log holds."""

from collections.abc import Iterator
from copy import deepcopy

from msgspec import Struct

from shake_core.hosts.codex.checkpoint import entry_at
from shake_core.hosts.codex.cutting import CATALOGUED, OUTPUTS, UNCATALOGUED, cut, recorded_limit
from shake_core.hosts.codex.items import agent_message, message_of
from shake_core.hosts.transcript import stamped
from shake_core.log.file import Place
from shake_core.model.context import Message, Part, PartKind, Role
from shake_core.model.fragments import STAMP_KEY, Stamp
from shake_core.model.records import JsonPath, Record

OWN_RECORD = -1


class Version(Struct, gc=False):
    place: Place
    index: int | None
    """Its position in a replacement history, `OWN_RECORD`, or None for a silent fold."""
    stamp: Stamp | None
    copies: int
    """In how many records the stamp is spelled out."""
    earlier: "Version | None" = None


class History:
    def __init__(self) -> None:
        self.limit = CATALOGUED
        """For the outputs that have none on record."""
        self._messages: dict[str, Message] = {}
        self._cut_shorter: dict[str, Message] = {}
        """The other form of each output that is sent differently under the two default limits."""
        self._versions: dict[str, Version] = {}
        self._fetched: tuple[Place, Record] | None = None

    def __iter__(self) -> Iterator[Message]:
        shorter = self._cut_shorter if self.limit is UNCATALOGUED else {}
        return (shorter.get(key, message) for key, message in self._messages.items())

    def newest(self, key: str) -> Version | None:
        return self._versions.get(key)

    def add(self, key: str, entry: Record, version: Version) -> Message:
        item, stamp = entry["payload"], version.stamp
        if item is None:
            message = Message(key, Role.SYSTEM, (Part(PartKind.WITHHELD, "", key, ("payload",)),))
        elif version.index != OWN_RECORD or item["type"] not in OUTPUTS:
            message = message_of(item, key)
        else:
            limit = recorded_limit(entry)
            message = message_of(cut(item, limit or CATALOGUED), key)
            if not limit and (shorter := cut(item, UNCATALOGUED)) != cut(item, CATALOGUED):
                self._cut_shorter[key] = stamped(message_of(shorter, key), stamp)
        self._messages[key] = message = stamped(message, stamp)
        version.earlier, self._versions[key] = self._versions.get(key), version
        return message

    def keep_only(self, messages: list[Message]) -> None:
        self._messages = {message.key: message for message in messages}
        self._cut_shorter = {key: each for key, each in self._cut_shorter.items() if key in self._messages}

    def versions(self, key: str) -> Iterator[Record]:
        """Each as `{payload, metadata}` with its stamp. A long output comes as it is sent now, then as it is
        sent to other models, then whole: a fragment may have been taken from any of these.
        """
        for version in self._chain(key):
            entry = self._entry(version)
            if version.index == OWN_RECORD and entry["payload"] and entry["payload"]["type"] in OUTPUTS:
                recorded = recorded_limit(entry)
                for limit in [recorded] if recorded else [self.limit, CATALOGUED, UNCATALOGUED]:
                    yield {**entry, "payload": deepcopy(cut(entry["payload"], limit))}
            yield entry

    def left_to_the_model(self, key: str, item: Record) -> Record | None:
        """The whole output that this item was cut from, if the model's own limit decides how it is sent."""
        *_, first = self._chain(key)
        if first.index != OWN_RECORD or recorded_limit(entry := self._entry(first)):
            return None
        whole: Record = entry["payload"]
        forms = [cut(whole, limit) for limit in (CATALOGUED, UNCATALOGUED)]
        return whole if forms[0] != forms[1] and item == cut(whole, self.limit) else None

    def cut_as_first_sent(self, key: str, path: JsonPath, text: str) -> str:
        """If this is the whole text that lay at a path in an output, what Codex sent of it."""
        *_, first = self._chain(key)
        entry = self._entry(first)
        if first.index != OWN_RECORD or text not in (part.text for part in _at(entry, key, path)):
            return text
        limit = recorded_limit(entry) or self.limit
        if isinstance(output := entry["payload"]["output"], list):
            # The blocks before it have had their share of the limit.
            upto = {**entry["payload"], "output": output[: int(path[2]) + 1]}
            return str(cut(upto, limit)["output"][-1]["text"])
        return str(cut(entry["payload"], limit)["output"])

    def _chain(self, key: str) -> Iterator[Version]:
        version = self._versions.get(key)
        while version:
            yield version
            version = version.earlier

    def _entry(self, version: Version) -> Record:
        if version.index == OWN_RECORD:
            entry = entry_of(version.place.fetch())
        else:
            # The items of one replacement history share one parse.
            if not self._fetched or self._fetched[0] is not version.place:
                self._fetched = version.place, version.place.fetch()["payload"]
            entry = deepcopy(entry_at(self._fetched[1], version.index))
        entry.pop(STAMP_KEY, None)
        return {**entry, STAMP_KEY: version.stamp.dump()} if version.stamp else entry


def _at(entry: Record, key: str, path: JsonPath) -> list[Part]:
    return [part for part in message_of(entry["payload"], key).parts if part.path == path]


def entry_of(record: Record) -> Record:
    """What a record of its own adds to the history."""
    if record["type"] == "inter_agent_communication":
        return {"payload": agent_message(record["payload"])}
    if STAMP_KEY in record and record["payload"]["type"] == "other":
        return {**record, "payload": None}  # A silent fold.
    return record
