"""Starting a service: first the checks that turn a bad set-up into one clear line, then its loop."""

import asyncio
import gc
import os
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module
from tempfile import TemporaryDirectory

from bayplan.model.config import Config
from bayplan.runtime.config_file import ConfigFile
from bayplan.runtime.first_contact import check_redis
from bayplan.runtime.health import Health
from bayplan.runtime.logs import start_logging
from bayplan.runtime.options import Options


async def check_set_up(services: Sequence[str], options: Options, config: Config) -> None:
    await check_redis(options)
    if list(services) != ["scheduler"]:  # Workers hold no credentials, and need not load a client.
        from bayplan.kube.access import permissions, require
        from bayplan.kube.client import KubeClient

        async with KubeClient(options.kubeconfig, options.context) as client:
            await require(client, [each for service in services for each in permissions(service, config)])


def serve(name: str, options: Options, config: ConfigFile, health: Health) -> None:
    from bayplan.runtime.service import Service

    module = import_module(f"bayplan.{name}.service")
    gc.freeze()
    gc.enable()
    module.run(Service(options, config, health))


def run_one(name: str, options: Options) -> None:
    start_logging(name)
    config, health = ConfigFile(options.config), Health()
    with ExitStack() as cleanup:
        if options.listen and name == "jobs":  # Its lanes are processes, which share metrics through files.
            scratch = cleanup.enter_context(TemporaryDirectory(prefix="bayplan-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = scratch
        asyncio.run(check_set_up([name], options, config.current()))
        if options.listen:
            from bayplan.runtime.endpoints import open_endpoints

            endpoints = open_endpoints(options.listen, [health])
            threading.Thread(target=endpoints.serve_forever, daemon=True).start()
        serve(name, options, config, health)
