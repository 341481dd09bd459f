"""The job that carries out Movements. Each run takes every move one step further, from its status alone."""

import asyncio
import logging
import time
from contextlib import suppress
from itertools import starmap

from bayplan.jobs.moves import Mover
from bayplan.kube.client import MERGE_PATCH, ApiError, KubeClient
from bayplan.kube.kinds import MOVEMENTS
from bayplan.kube.movements import PATH
from bayplan.kube.movements.reading import MovementObject, MoveState, read_movement
from bayplan.kube.objects import condition
from bayplan.kube.watch import list_pages
from bayplan.model.errors import BayplanError
from bayplan.model.reports import Outcome
from bayplan.runtime.options import Options
from bayplan.runtime.service import Service
from bayplan.store.connection import connect
from bayplan.store.history import add_history

log = logging.getLogger(__name__)

_AT_ONCE = 16


def move_pods(service: Service) -> None:
    asyncio.run(_move_pods(service.options))


async def _move_pods(options: Options) -> None:
    async with connect(options.redis_url) as redis, KubeClient(options.kubeconfig, options.context) as client:
        for movement in await _unfinished(client):
            if evicted := await _advance(client, movement):
                await add_history(redis, evicted)


async def _unfinished(client: KubeClient) -> list[MovementObject]:
    movements = []
    async for page, _ in list_pages(client, MOVEMENTS.collection):
        for raw in page:
            with suppress(ValueError):  # The ingester reports one that cannot be read.
                movements.append(read_movement(raw))
    return [movement for movement in movements if not movement.is_over]


async def _advance(client: KubeClient, movement: MovementObject) -> dict[str, Outcome]:
    """Nothing is held or evicted until the status names the pods, so a move never meets a second one."""
    mover, slots = Mover(client, movement.metadata), asyncio.Semaphore(_AT_ONCE)

    async def step(index: int, move: MoveState) -> MoveState:
        async with slots:
            try:
                return move if move.is_over else await mover.step(index, move, time.time())
            except BayplanError as error:
                log.warning(
                    "a move must wait", extra={"movement": movement.metadata.name, "cause": str(error)}
                )
                return move

    before = movement.status.moves or movement.spec.moves
    if (moves := await asyncio.gather(*starmap(step, enumerate(before)))) != movement.status.moves:
        await _record(client, movement, list(moves))
    return mover.outcomes


async def _record(client: KubeClient, movement: MovementObject, moves: list[MoveState]) -> None:
    metadata, is_over = movement.metadata, all(move.is_over for move in moves)
    moved = sum(move.phase == "Moved" for move in moves)
    phase = "Running" if not is_over else "Succeeded" if moved == len(moves) else "Failed"
    complete = condition("Complete", is_over, phase, "", metadata.generation, time.time())
    status: dict[str, object] = {"phase": phase, "moved": f"{moved}/{len(moves)}", "moves": moves}
    if phase != movement.status.phase:
        status["conditions"] = [complete]
    body = {"metadata": {"resourceVersion": metadata.resource_version}, "status": status}
    try:
        await client.call("PATCH", f"{PATH}/{metadata.name}/status", body, MERGE_PATCH)
    except ApiError as error:
        if error.status not in (404, 409):
            log.warning(
                "cannot write a movement's status", extra={"movement": metadata.name, "cause": str(error)}
            )
