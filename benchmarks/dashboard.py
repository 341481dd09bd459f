"""The dashboard's views and its page, timed on a large cluster in a real Redis."""

import argparse
import asyncio
import statistics
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import psutil

from bayplan.sandbox.redis_server import RedisServer
from bayplan.store import keys
from benchmarks.inspect_commands import fill
from tests.support.browser import chromium, start_dashboard
from tests.support.installation import Installation, Process

_POLLED = ("summary", "heat?q=cpu", "waiting", "queues")
_ASKED = ("layout", "node?q=node-0003", "waiting?q=stuck-77", "explain?q=stuck-9-049")
_STALE_SECONDS = 5.5
_WATCH_SECONDS = 15


def fetch(url: str) -> tuple[float, int]:
    """Return the seconds and the bytes."""
    began = time.perf_counter()
    with urllib.request.urlopen(urllib.request.Request(url, headers={"Accept-Encoding": "gzip"})) as reply:
        size = len(reply.read())
    return time.perf_counter() - began, size


def time_views(url: str, rounds: int) -> None:
    timings: dict[str, list[tuple[float, float, int]]] = {view: [] for view in (*_POLLED, *_ASKED)}
    for _ in range(rounds):
        time.sleep(_STALE_SECONDS)
        for view, taken in timings.items():
            first, _ = fetch(f"{url}api/{view}")
            taken.append((first, *fetch(f"{url}api/{view}")))
    for view, taken in timings.items():
        first, again, size = map(statistics.median, zip(*taken, strict=True))
        print(f"{view:24} {1000 * first:6.0f} ms, again {1000 * again:6.0f} ms, {size / 1000:6.1f} kB")


def measure_load(url: str, dashboard: Process, viewers: int) -> None:
    def watch(_: int) -> None:
        while time.perf_counter() < began + _WATCH_SECONDS:
            for view in _POLLED:
                fetch(f"{url}api/{view}")
            time.sleep(1)

    process, began = psutil.Process(dashboard.pid), time.perf_counter()
    process.cpu_percent()
    with ThreadPoolExecutor(viewers) as threads:
        list(threads.map(watch, range(viewers)))
    memory = process.memory_info().rss >> 20
    print(f"{viewers} viewers: {process.cpu_percent():.0f}% of a core, {memory} MiB")


def time_page(url: str, screenshot: Path | None) -> None:
    with chromium() as browser:
        page, began = browser.new_page(viewport={"width": 1440, "height": 1100}), time.perf_counter()
        page.goto(url)
        page.wait_for_selector("#map canvas")
        print(f"page until the map shows: {time.perf_counter() - began:.2f} s")
        page.wait_for_selector("#waiting a")
        redraw = "() => { const t = performance.now(); onresize(); return performance.now() - t; }"
        print(f"drawing the map: {statistics.median(page.evaluate(redraw) for _ in range(5)):.0f} ms")
        if screenshot:
            page.screenshot(path=screenshot)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.dashboard", description=__doc__)
    parser.add_argument("--nodes", type=int, default=30_000)
    parser.add_argument("--pods", type=int, default=300_000)
    parser.add_argument("--waiting", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--screenshot", type=Path)
    options = parser.parse_args()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bayplan-bench-")))
        redis = stack.enter_context(RedisServer(scratch))
        asyncio.run(fill(redis.url, options))
        bayplan = stack.enter_context(closing(Installation(scratch / "bayplan", "", redis.url)))
        bayplan.redis.hset(keys.table("queue_specs"), "default", "{}")
        began, (dashboard, url) = time.perf_counter(), start_dashboard(bayplan)
        dashboard.until_logged("following the log")
        print(f"start: {time.perf_counter() - began:.1f} s")
        time_page(url, options.screenshot)
        time_views(url, options.rounds)
        for viewers in (1, 20):
            measure_load(url, dashboard, viewers)


if __name__ == "__main__":
    main()
