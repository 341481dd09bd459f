"""What the event loop reports by itself, outside any task.

If a TLS connection attempt is cancelled or times out just as the server answers, uvloop closes the socket
without telling its TLS layer. That layer then writes to the closed socket, or fails a future that nobody
awaits any more. The caller has had its exception, so neither is news.
"""

import asyncio
import logging
import ssl
import traceback
from typing import Any

log = logging.getLogger(__name__)


def report_loop_error(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    if _is_from_abandoned_handshake(context):
        log.debug("an abandoned connection failed", extra={"cause": repr(context["exception"])})
    else:
        loop.default_exception_handler(context)


def _is_from_abandoned_handshake(context: dict[str, Any]) -> bool:
    error = context.get("exception")
    late_write = "transport" in context and str(error).endswith("the handler is closed")
    late_failure = "future" in context and isinstance(error, ConnectionError | ssl.SSLError)
    if error is None or not (late_write or late_failure):
        return False
    # An error that passed through any other code may be a fault of that code.
    files = {frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)}
    return all(file.startswith("uvloop/") or file == ssl.__file__ for file in files)
