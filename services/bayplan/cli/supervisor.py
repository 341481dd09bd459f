"""`bayplan run`: every service as a child process, restarted if it dies.

Children are forked, so that libraries are imported once and their memory is shared.
"""

import asyncio
import gc
import logging
import os
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from bayplan.cli.launch import check_set_up, serve
from bayplan.cli.local_redis import announced
from bayplan.runtime.children import Child, collect_stop_signals
from bayplan.runtime.config_file import ConfigFile
from bayplan.runtime.health import Health
from bayplan.runtime.logs import start_logging
from bayplan.runtime.options import Options
from bayplan.sandbox.redis_server import RedisServer

log = logging.getLogger(__name__)

_STOP_SECONDS = 15.0


def run_all(options: Options, workers: int, *, is_shadow: bool) -> None:
    start_logging("run")
    stopping = collect_stop_signals()
    config = ConfigFile(options.config)
    with ExitStack() as cleanup:
        scratch = Path(cleanup.enter_context(TemporaryDirectory(prefix="bayplan-")))
        redis = None
        if not options.redis_url:
            redis = cleanup.enter_context(RedisServer(scratch))
            cleanup.enter_context(announced(redis.url))
            options = replace(options, redis_url=redis.url)
        if options.listen:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(scratch)
        services = ["ingester", *(["shadow"] if is_shadow else ["binder", *["scheduler"] * workers, "jobs"])]
        asyncio.run(check_set_up(services, options, config.current()))
        children = _children(services, options, config)
        cleanup.callback(_stop, children)
        _start(children)
        log.info("running", extra={"services": services, "own_redis": str(scratch) if redis else None})
        while not stopping:
            time.sleep(0.1)
            config.current()  # A restarted child begins with the last good config.
            if redis and not redis.alive:
                log.warning("restarting Redis")
                redis.start()
            for child in children:
                child.restart_if_dead()


def _children(services: list[str], options: Options, config: ConfigFile) -> list[Child]:
    healths = [Health() for _ in services]
    children = [
        Child(name, partial(serve, name, options, config, health))
        for name, health in zip(services, healths, strict=True)
    ]
    if options.listen:
        from bayplan.runtime.endpoints import open_endpoints

        children.append(Child("endpoints", open_endpoints(options.listen, healths).serve_forever))
    return children


def _start(children: list[Child]) -> None:
    for child in children:  # The ingester is first, and lists while the rest is imported.
        if child.name not in ("jobs", "endpoints"):
            import_module(f"bayplan.{child.name}.service")
        gc.freeze()
        gc.enable()
        child.start()


def _stop(children: list[Child]) -> None:
    """The ingester goes last, since the binder learns from it that its last binds have landed."""
    deadline = time.monotonic() + _STOP_SECONDS
    for last in (False, True):
        wave = [child.process for child in children if child.process and (child.name == "ingester") == last]
        for process in wave:
            process.terminate()
        for process in wave:
            process.join(max(deadline - time.monotonic(), 1))
            process.kill()
            process.join()
