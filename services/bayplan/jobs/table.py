"""The lanes and their jobs. A lane is one RQ queue and one process, so lanes never delay each other."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from bayplan.jobs.audit import audit
from bayplan.jobs.movements import move_pods
from bayplan.model.config import Config, Peer
from bayplan.model.reports import HOME
from bayplan.runtime.service import Service
from bayplan.store import keys


class Chore(NamedTuple):
    """A periodic job. It may be cut short or run twice at once, so its intent lives in the API server."""

    run: Callable[[Service], None]  # With this process's options, so that no credential is ever queued.
    rest_seconds: float  # From the end of one run until the next is enqueued.
    timeout_seconds: int = 900
    rests_first: bool = False
    needs: str = ""  # A key without which there is nothing to do.


type Lane = dict[str, Chore]


def lanes(config: Config) -> dict[str, Lane]:
    table = {
        "audit": {"audit": Chore(audit, config.audit_seconds, rests_first=True)},
        "movements": {"move": Chore(move_pods, 0.5, timeout_seconds=300, needs=keys.table("movements"))},
    }
    for peer in (None, *config.peers) if config.peers else ():
        chore = Chore(partial(_overflow, peer), 0.1, timeout_seconds=300)
        table[f"overflow-{peer.name if peer else HOME}"] = {"round": chore}
    return table


def _overflow(peer: Peer | None, service: Service) -> None:
    from bayplan.jobs.overflow.rounds import run_round  # The other lanes need no planner.

    run_round(peer, service)
