"""The base of everything that is stored as JSON in Redis."""

from msgspec import Struct


class Record(Struct, frozen=True, omit_defaults=True, gc=False):
    """Immutable and free of cycles, so the garbage collector never has to visit one."""
