"""`bayplan defrag`: plan moves, and only on request create the Movement."""

import asyncio
from typing import NamedTuple

import msgspec

from bayplan.cli.output import Table, print_json, print_text
from bayplan.cli.snapshot import take_snapshot
from bayplan.cli.source import Source
from bayplan.insight.defrag import Repacking, empty_nodes, unblock
from bayplan.insight.lookup import parse_subject, waiting_pods_named
from bayplan.kube.movements import PATH
from bayplan.kube.queues import GROUP, VERSION
from bayplan.model.errors import BayplanError
from bayplan.model.wording import counted
from bayplan.runtime.patience import patience

SECONDS = 2.5


class DefragOptions(NamedTuple):
    subject: str | None
    namespace: str
    nodes: int
    apply: bool
    kubeconfig: str | None
    context: str | None


def show_defrag(source: Source, options: DefragOptions, as_json: bool) -> bool:
    """Return whether the goal is met."""
    if options.subject and options.nodes:
        raise BayplanError("give either a name or --empty-nodes")
    if options.apply and source.file:
        raise BayplanError("--apply needs the live state, not --from")
    cluster, dump = take_snapshot(source)
    if options.nodes:
        answer = empty_nodes(cluster, options.nodes, patience(SECONDS))
    else:
        subject = options.subject and parse_subject(options.subject, options.namespace)
        answer = unblock(
            cluster, waiting_pods_named(cluster, *subject) if subject else None, dump.time, patience(SECONDS)
        )
    if options.apply and answer.moves and cluster.movements:
        raise BayplanError(f"Movement {min(cluster.movements)} is under way; wait for it, or delete it")
    movement = asyncio.run(_create(answer, options)) if options.apply and answer.moves else None
    if as_json:
        print_json(msgspec.structs.asdict(answer) | {"movement": movement})
    else:
        _print(answer, movement)
    return answer.is_met


async def _create(answer: Repacking, options: DefragOptions) -> str:
    from bayplan.kube.client import ApiError, KubeClient

    moves = [
        {"namespace": m.namespace, "pod": m.pod, "uid": m.uid, "toNode": m.to_node} for m in answer.moves
    ]
    body = {"apiVersion": f"{GROUP}/{VERSION}", "kind": "Movement", "metadata": {"generateName": "defrag-"}}
    async with KubeClient(options.kubeconfig, options.context) as client:
        try:
            reply = await client.call("POST", PATH, body | {"spec": {"moves": moves}})
        except ApiError as error:
            if error.status == 404:
                raise BayplanError("the cluster has no Movement CRD; `bayplan crds` prints it") from None
            raise
    return str(reply.json()["metadata"]["name"])


def _print(answer: Repacking, movement: str | None) -> None:
    if not answer.moves:
        print_text(answer.goal)
        return
    table = Table("POD", "FROM", "TO")
    for move in answer.moves:
        table.add_row(f"{move.namespace}/{move.pod}", move.from_node, move.to_node)
    next_step = (
        f"To follow it: kubectl get movement {movement} -w"
        if movement
        else "Nothing was changed; --apply does."
    )
    print_text(table, "", f"{counted(len(answer.moves), 'move')}. {answer.goal}", next_step)
