"""Fingerprints stand for records where only sameness matters. They hold within one process."""

from collections.abc import Mapping

from bayplan.store.writer import encode


def fingerprint(record: object) -> int:
    return 0 if record is None else hash(encode(record))


def note_prints(prints: dict[str, int], records: Mapping[str, object]) -> None:
    for key, record in records.items():
        if record is None:
            prints.pop(key, None)
        else:
            prints[key] = fingerprint(record)
