"""What the audit would find."""

from bayplan.jobs.audit import find_drift
from bayplan.store.connection import connect


def drift(api, bayplan):
    async def audit():
        async with connect(bayplan.redis_url) as redis:
            return await find_drift(redis, api.client)

    return api.run(audit())
