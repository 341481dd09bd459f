"""The board: the state that the page shows, and whose turn it is to use it."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import replace

from bayplan.cluster.state import Cluster
from bayplan.dashboard.flow import Flow, FlowView
from bayplan.insight.answers import Explanation
from bayplan.insight.lookup import explain_named
from bayplan.insight.overview import overview_of
from bayplan.insight.reservation_views import ReservationView, view_reservation
from bayplan.model.reports import Installation, Outcome, Overview, history_keys, problems_of
from bayplan.model.reservations import FINAL
from bayplan.planning.queue_views import QueueView, view_queues
from bayplan.runtime.patience import patience

MAX_QUESTIONS = 4
_MAX_QUEUES = 200
_MAX_RESERVATIONS = 50
_EXPLAIN_SECONDS = 1.0


class UnavailableError(Exception):
    """There is no answer now, but there may be one soon."""


class Restart(Struct):
    time: float
    cause: str


class Summary(Struct):
    time: float
    is_live: bool
    outage: str
    restart: Restart | None
    problems: list[str]
    installation: Installation | None
    overview: Overview  # Without the reasons, of which there can be any number.
    waiting: int
    flow: FlowView


class Queues(Struct):
    queues: list[QueueView]
    more: int


class Reservations(Struct):
    reservations: list[ReservationView]
    more: int
    movements: dict[str, dict[str, int]]  # The moves of each that is unfinished, by phase.


class Answer(Struct):
    explanation: Explanation
    remedies: list[str]


@dataclass
class Board:
    read_history: Callable[[list[str]], Awaitable[Mapping[str, Outcome]]]
    cluster: Cluster = field(default_factory=Cluster)
    installation: Installation | None = None
    taken_at: float | None = None  # Of a file.
    outage: str = ""  # Why the state is not current.
    restart: Restart | None = None
    flow: Flow = field(default_factory=Flow)
    # An explanation changes the cluster until it ends, so nothing else may read it or fold into it meanwhile.
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    _questions: int = 0
    _asking: asyncio.Lock = field(default_factory=asyncio.Lock)  # Views and the fold go between two answers.

    @property
    def now(self) -> float:
        return self.taken_at or time.time()

    async def look[T](self, view: Callable[[Cluster], T]) -> T:
        """In a thread, so that probes are answered and entries get their times meanwhile."""
        async with self.turn:
            return await asyncio.to_thread(view, self.cluster)

    async def summary(self) -> Summary:
        overview, installation = await self.look(overview_of), self.installation
        return Summary(
            time=self.now,
            is_live=self.taken_at is None,
            outage=self.outage,
            restart=self.restart,
            problems=problems_of(installation, overview) if installation else [],
            installation=installation,
            overview=replace(overview, waiting={}),
            waiting=sum(overview.waiting.values()),
            flow=self.flow.view(self.now),
        )

    async def queues(self) -> Queues:
        # Without a Queue object there are no shares, and the view would have to visit every bound pod.
        views = await self.look(lambda cluster: view_queues(cluster) if cluster.queue_specs else [])
        return Queues(views[:_MAX_QUEUES], len(views[_MAX_QUEUES:]))

    async def reservations(self) -> Reservations:
        return await self.look(_reservations)

    async def explain(self, kind: str, name: str) -> Answer:
        if self._questions >= MAX_QUESTIONS:
            raise UnavailableError("too many explanations are being worked out")
        self._questions += 1
        try:
            async with self._asking:
                stored = await self.read_history(keys := history_keys(name))
                history = [stored[key] for key in keys if key in stored]
                explanation = await self.look(lambda cluster: self._explain(cluster, kind, name, history))
        finally:
            self._questions -= 1
        return Answer(explanation, [remedy.words for remedy in explanation.remedies])

    def _explain(self, cluster: Cluster, kind: str, name: str, history: list[Outcome]) -> Explanation:
        if self.outage or not cluster.sync:
            raise UnavailableError("the state of the cluster is not complete")
        try:
            return explain_named(cluster, kind, name, history, self.now, patience(_EXPLAIN_SECONDS))
        finally:
            cluster.take_news()
            cluster.trim_caches()


def _reservations(cluster: Cluster) -> Reservations:
    """Those that lack slots come first."""
    keys = sorted(
        (each.phase == "Reserved", key) for key, each in cluster.bookings.items() if each.phase not in FINAL
    )
    views = [view for _, key in keys[:_MAX_RESERVATIONS] if (view := view_reservation(cluster, key))]
    movements = {
        name: dict(Counter(move.phase or "New" for move in cluster.movements[name].moves))
        for name in sorted(cluster.movements)[:_MAX_RESERVATIONS]
    }
    return Reservations(views, len(keys) - len(views), movements)
