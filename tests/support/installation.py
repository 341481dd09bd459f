"""Bayplan's services as real processes, started through the command line."""

import json
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import redis
import yaml

from bayplan.runtime.processes import die_with_parent
from bayplan.sandbox.files import write_private
from tests.support.waiting import eventually

BAYPLAN = str(Path(sys.executable).with_name("bayplan"))


def clean_environment(home, **settings):
    """Keep the developer's own clusters and Redis out of every test."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("BAYPLAN_", "KUBE"))}
    return kept | {"XDG_STATE_HOME": str(home), "KUBECONFIG": str(home / "absent"), **settings}


class Process:
    def __init__(self, arguments, environment, log):
        self.arguments, self._log = arguments, log
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                [BAYPLAN, *arguments],
                env=environment,
                stdout=output,
                stderr=output,
                preexec_fn=partial(die_with_parent, os.getpid()),
            )
        self.pid = self._process.pid

    @property
    def log(self):
        return self._log.read_text()

    @property
    def alive(self):
        return self._process.poll() is None

    def until_logged(self, text):
        eventually(lambda: text in self.log)

    def signal(self, number):
        self._process.send_signal(number)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def stop(self):
        """Return the exit status."""
        self.signal(signal.SIGTERM)
        return self._process.wait(30)


class Installation:
    def __init__(self, directory, kubeconfig, redis_url):
        directory.mkdir(exist_ok=True)
        self.directory, self.redis_url, self.processes = directory, redis_url, []
        self.config = directory / "config.yaml"
        self.configure()
        self.redis = redis.Redis.from_url(redis_url, decode_responses=True)
        self.environment = clean_environment(
            directory,
            BAYPLAN_KUBECONFIG=str(kubeconfig),
            BAYPLAN_REDIS_URL=redis_url,
            BAYPLAN_CONFIG=str(self.config),
        )

    def configure(self, **settings):
        write_private(self.config, yaml.safe_dump({"leaseSeconds": 4, **settings}).encode())

    def start(self, *arguments, **environment):
        log = self.directory / f"{len(self.processes)}-{arguments[0]}.log"
        self.processes.append(Process(arguments, self.environment | environment, log))
        return self.processes[-1]

    def run(self, workers=2):
        """Start everything with `bayplan run`, and wait until all workers are on the roster."""
        process = self.start("run", f"--workers={workers}")
        self.until_roster(workers)
        return process

    def start_each(self, workers=2):
        """Start each service by its own command. Return the processes by service, workers as a list."""
        started = {name: self.start(name) for name in ("ingester", "binder")}
        started["workers"] = [self.start("scheduler") for _ in range(workers)]
        self.until_roster(workers)
        return started

    def command(self, *arguments, **environment):
        return subprocess.run(
            [BAYPLAN, *arguments],
            env=self.environment | environment,
            capture_output=True,
            text=True,
            timeout=60,
        )

    def table(self, name):
        return {key: json.loads(value) for key, value in self.redis.hgetall(f"bayplan:{name}").items()}

    @property
    def control(self):
        return self.table("control").get("current", {})

    def until_roster(self, workers):
        eventually(lambda: len(self.control.get("workers", ())) == workers)

    def close(self):
        for process in self.processes:
            process.kill()
            print(f"--- {' '.join(process.arguments)}\n{process.log[-6000:]}")
        self.redis.close()
        assert not [process.arguments for process in self.processes if "Traceback" in process.log]
