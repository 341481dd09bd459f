"""A proposal that the binder keeps refusing must not block the queue.

The binder searches by itself for a review, and the search is a heuristic, so the two can disagree for good.
"""

from bayplan.model.decisions import Placement, Verdict

MAX_REPEATS = 20


class Refusals:
    def __init__(self) -> None:
        self._first: Placement | None = None  # Of the last plan.
        self._verdict: Verdict | None = None
        self._repeats = 0

    def proposed(self, first: Placement | None) -> None:
        if first != self._first:
            self._first, self._repeats = first, 0

    def hear(self, verdict: Verdict | None) -> None:
        if verdict and verdict != self._verdict:
            self._repeats = self._repeats + 1 if verdict.refusal and not verdict.accepted else 0
        self._verdict = verdict

    def is_futile(self, placement: Placement) -> bool:
        return self._repeats >= MAX_REPEATS and placement == self._first
