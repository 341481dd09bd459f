"""What jobs leave in Redis for `bayplan status` to show."""

from msgspec import Struct


class AuditReport(Struct):
    time: int
    drifted: int
    examples: list[str]
