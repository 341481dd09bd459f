"""`bayplan dashboard`: the page, on Redis or on a file."""

import gc

from bayplan.cli.snapshot import take_snapshot
from bayplan.cli.source import Source
from bayplan.dashboard.service import Site, serve_file, serve_log
from bayplan.runtime.config_file import ConfigFile
from bayplan.runtime.health import Health
from bayplan.runtime.logs import start_logging
from bayplan.runtime.options import Options
from bayplan.runtime.service import Service, run_until_signalled


def run_dashboard(source: Source, site: Site, redis_wait: float) -> None:
    start_logging("dashboard")
    if source.file:
        cluster, dump = take_snapshot(source, may_be_partial=True)
        gc.freeze()
        gc.enable()  # Unlike the other commands that take a snapshot, this one stays.
        run_until_signalled(serve_file(cluster, dump, site))
    else:
        service = Service(Options(source.url, redis_wait=redis_wait), ConfigFile(source.config), Health())
        run_until_signalled(serve_log(service, site))
