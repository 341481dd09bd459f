"""The jobs service: one process for each lane that the config calls for."""

import logging
import time
from functools import partial

from redis import Redis
from redis.exceptions import RedisError

from bayplan.jobs.lane import run_lane
from bayplan.jobs.table import lanes
from bayplan.runtime.children import Child, collect_stop_signals
from bayplan.runtime.service import Service
from bayplan.store.connection import connect_blocking

log = logging.getLogger(__name__)


def run(service: Service) -> None:
    stopping = collect_stop_signals()
    redis = connect_blocking(service.options.redis_url)
    started = time.monotonic()
    children: dict[str, Child] = {}
    try:
        while not stopping:
            wanted = lanes(service.config.current()).keys()
            for name in children.keys() - wanted:
                children.pop(name).kill()
            for name in wanted - children.keys():
                children[name] = Child(f"jobs/{name}", partial(run_lane, service, name, started))
                children[name].start()
            for child in children.values():
                child.restart_if_dead()
            service.health.beat(ready=_answers(redis))
            time.sleep(0.25)
    finally:
        for child in children.values():
            child.kill()
    log.info("stopped")


def _answers(redis: Redis) -> bool:
    try:
        return bool(redis.ping())
    except RedisError:
        return False
