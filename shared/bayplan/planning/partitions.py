"""Partitions: nodes and units hash to slots, and slots are dealt to workers by rendezvous hashing.

A worker that joins or leaves moves only its own slots. Ownership buys few conflicts, not safety.
"""

from hashlib import blake2b
from zlib import crc32

SLOTS = 1024


def slot_of(key: str) -> int:
    return crc32(key.encode()) % SLOTS


def deal_slots(workers: tuple[str, ...]) -> list[str]:
    """Return the owner of each slot."""

    def bid(worker: str, slot: int) -> bytes:
        return blake2b(f"{slot}/{worker}".encode(), digest_size=8).digest()

    return [max((bid(worker, slot), worker) for worker in workers)[1] for slot in range(SLOTS)]


class Partition:
    """One worker's share under one roster."""

    def __init__(self, worker: str, workers: tuple[str, ...]) -> None:
        self.workers = workers
        self.is_lead = workers[0] == worker
        self.owns = [owner == worker for owner in deal_slots(workers)]
