"""A service's first contact with Redis. It may wait for a server to come up, but not for a mistake to end."""

import logging
import ssl

from redis.exceptions import AuthenticationError, ResponseError
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_delay, wait_fixed

from bayplan.model.errors import BayplanError
from bayplan.runtime.options import Options
from bayplan.store.connection import connect_or_explain
from bayplan.store.epochs import current_position

log = logging.getLogger(__name__)


async def check_redis(options: Options) -> None:
    async def attempt() -> None:
        async with connect_or_explain(options.redis_url) as redis:
            await current_position(redis)

    def report(state: RetryCallState) -> None:
        log.warning("waiting for Redis", extra={"cause": str(state.outcome and state.outcome.exception())})

    await AsyncRetrying(
        retry=retry_if_exception(_may_pass),
        stop=stop_after_delay(options.redis_wait),
        wait=wait_fixed(0.25),
        before_sleep=report,
        reraise=True,
    )(attempt)


def _may_pass(error: BaseException) -> bool:
    """A server that has answered with a refusal is up. A handshake that was cut short is no answer."""
    cause = error.__cause__ if isinstance(error, BayplanError) else None
    if cause is None:
        return False
    while cause:
        if isinstance(cause, AuthenticationError | ResponseError | ssl.SSLError):
            return isinstance(cause, ssl.SSLEOFError)
        cause = cause.__cause__ or cause.__context__
    return True
