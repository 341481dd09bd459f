"""Runs a container's command as a local process, since the tests need no container engine."""

import os
import re
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

from bayplan.sandbox.daemon import Daemon
from bayplan.sandbox.programs import find_program
from tests.deploy.dockerfile import ROOT, stages
from tests.support.installation import BAYPLAN, clean_environment

LOOPBACK = "127.0.0.1"


def localise(text, places):
    """Replace a container's hosts, ports and paths by local ones. Only whole names are replaced."""
    names = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
    return re.sub(rf"(?<![\w.-])({names})(?![\w.-])", lambda found: str(places[found[0]]), text)


def entrypoint():
    return stages()["scheduler"].entrypoint


class Machine:
    def __init__(self, directory):
        self._directory = directory
        self._cleanup = ExitStack()
        self._daemons = {}
        # The services call programs by name, and the package's own comes first.
        places = (Path(BAYPLAN).parent, os.environ["PATH"], find_program("redis-server").parent)
        self._path = os.pathsep.join(map(str, places))

    def free_port(self):
        """It stays bound, so that a server can listen there but no other test is handed it."""
        holder = self._cleanup.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((LOOPBACK, 0))
        return holder.getsockname()[1]

    def start(self, name, command, environment):
        command, environment = self._resolve(command, environment)
        daemon = Daemon(command, self._directory / f"{name}.log", cwd=self._directory, env=environment)
        self._daemons[name] = daemon
        self._cleanup.callback(daemon.stop)
        return daemon

    def kill(self, name):
        self._daemons.pop(name).kill()

    def run(self, command, environment=None):
        """Paths in `command` are relative to the checkout, as in the manual."""
        command, environment = self._resolve(command, environment or {})
        return subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True, timeout=60)

    def output(self, command, environment=None):
        result = self.run(command, environment)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def kubectl(self, kubeconfig, *arguments):
        environment = {"KUBECONFIG": str(kubeconfig), "KUBECACHEDIR": str(self._directory / "kubectl")}
        return self.output(["kubectl", *arguments], environment)

    def log(self, name):
        return (self._directory / f"{name}.log").read_text()

    def close(self):
        dead = [name for name, daemon in self._daemons.items() if not daemon.alive]
        self._cleanup.close()
        for name in self._daemons:
            print(f"--- {name}\n{self.log(name)[-3000:]}")
        assert not dead
        assert not [name for name in self._daemons if "Traceback" in self.log(name)]

    def _resolve(self, command, environment):
        program, *arguments = command
        if program in ("docker-compose", "kubectl", "redis-cli", "redis-server"):
            program = find_program(program)
        return [program, *arguments], clean_environment(self._directory, PATH=self._path, **environment)
