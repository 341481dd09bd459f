"""`bayplan audit`: compare Redis with the API server. Repairs are left to the jobs service."""

import asyncio

from bayplan.cli.output import print_json, print_text
from bayplan.jobs.audit import find_drift
from bayplan.kube.client import KubeClient
from bayplan.model.errors import BayplanError
from bayplan.runtime.options import Options
from bayplan.store.connection import connect_or_explain
from bayplan.store.epochs import StartOverError

_SHOWN = 50


def show_audit(options: Options, as_json: bool) -> bool:
    """Return whether the two agree."""
    drifted = asyncio.run(_audit(options))
    if as_json:
        print_json({"drifted": len(drifted), "records": drifted})
    elif drifted:
        more = [f"and {len(drifted) - _SHOWN:,} more"] * (len(drifted) > _SHOWN)
        print_text("These records in Redis differ from the API server:", *drifted[:_SHOWN], *more)
    else:
        print_text("Redis agrees with the API server.")
    return not drifted


async def _audit(options: Options) -> list[str]:
    async with (
        connect_or_explain(options.redis_url) as redis,
        KubeClient(options.kubeconfig, options.context) as client,
    ):
        try:
            drifted = await find_drift(redis, client)
        except StartOverError as error:
            raise BayplanError(f"Redis is being rebuilt ({error}); try again") from error
    if drifted is None:
        raise BayplanError("Redis holds no complete list of the cluster; is an ingester running?")
    return drifted
