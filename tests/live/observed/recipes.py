"""The recipes of the Redis page, run as they are written."""

import json
import os
import shlex
import signal
import subprocess
from urllib.parse import unquote, urlsplit

import msgspec

from bayplan.model.decisions import Placement, Plan
from bayplan.sandbox.programs import find_program
from tests.support.manual import recipes
from tests.support.waiting import eventually


class Shell:
    def __init__(self, bayplan):
        self.untried, self._recipes, url = set(recipes()), recipes(), urlsplit(bayplan.redis_url)
        self._environment = bayplan.environment | {"REDISCLI_AUTH": url.password}
        programs = {"redis-cli": ["-s", unquote(url.path)], "jq": []}
        self._prelude = "set -euo pipefail\n" + "".join(
            f'{name}() {{ {shlex.join([str(find_program(name)), *options])} "$@"; }}\n'
            for name, options in programs.items()
        )

    def start(self, question, output, **variables):
        self.untried.discard(question)
        command = ["bash", "-c", self._prelude + self._recipes[question]]
        environment = self._environment | variables
        return subprocess.Popen(command, env=environment, stdout=output, start_new_session=True)

    def ask(self, question, **variables):
        with self.start(question, subprocess.PIPE, **variables) as process:
            output, _ = process.communicate()
        assert process.returncode == 0
        return output.decode().splitlines()


def the_recipes_answer(api, bayplan):
    shell = Shell(bayplan)
    uids = {name: each["metadata"]["uid"] for name, each in api.pods().items()}
    status = json.loads(bayplan.command("status", "-o", "json").stdout)
    workers = [worker["name"] for worker in status["workers"]]

    assert shell.ask("Who leads?") == [status["ingester"], status["binder"], *workers]
    eventually(lambda: list(map(json.loads, shell.ask("Is it synced?"))) == [1, dict.fromkeys(workers, 0)])
    record = json.loads("".join(shell.ask("Which record is this pod's?", POD="default/secretive")))
    assert (record["uid"], record["node"]) == (uids["secretive"], "with-gpus")
    own, counts = shell.ask("Why does it wait?", POD="default/huge-0001")
    assert (own, json.loads(counts)) == (": ".join(api.wait_of("huge-0001")), status["waiting"])
    assert shell.ask("What runs on a node?", NODE="small") == ["default/victim"]
    assert shell.ask("What is assumed or held?") == [
        f"{uids['stateful']} assumed plain",
        f"{uids['urgent']} nomination small",
    ]
    bound, evicted = map(json.loads, shell.ask("Who bound or evicted a pod?", POD="default/victim"))
    assert (bound["action"], bound["node"], bound["worker"] in workers) == ("bound", "small", True)
    assert (evicted["action"], "default/urgent" in evicted["beneficiary"]) == ("evicted", True)

    plan = Plan("careless", 7, status["epoch"], 0, [Placement(uids["huge-0000"], "plain")])
    refusal, seen = "default/huge-0000 on plain: Insufficient cpu", bayplan.directory / "seen"

    def is_followed():
        """It misses what comes before its first read. Two verdicts show that it reads on."""
        bayplan.redis.xadd("bayplan:plans", {"plan": msgspec.json.encode(plan)})
        return seen.read_text().count(refusal) > 1

    with seen.open("w") as output, shell.start("What is happening now?", output) as follower:
        try:
            eventually(is_followed, interval=0.2)
        finally:
            os.killpg(follower.pid, signal.SIGKILL)
    assert f"careless plan 7: {refusal}" in shell.ask("Why was a plan refused?")
    assert not shell.untried
