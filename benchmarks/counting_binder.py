"""`bayplan binder`, but with its bindings written to a file instead of sent, and its events dropped.

A line has a pod and its node, or `#` and how many pods a plan had and how many of them were accepted.
"""

import asyncio
import sys
from pathlib import Path
from typing import Any
from unittest.mock import patch

from bayplan.binder.judge import Judge
from bayplan.cli.app import main
from bayplan.kube.client import KubeClient, Reply
from bayplan.model.decisions import Decide, Plan
from bayplan.planning.recheck import Outcome

_FLUSH_SECONDS = 0.01
_CREATED = Reply(201, b"{}")


def run(tally: Path) -> None:
    lines, send, recheck = list[str](), KubeClient.send, Judge._recheck

    def flush() -> None:
        with tally.open("a") as file:
            file.writelines(lines)
        lines.clear()

    def note(line: str) -> None:
        if not lines:
            asyncio.get_running_loop().call_later(_FLUSH_SECONDS, flush)
        lines.append(line)

    async def count(client: KubeClient, method: str, path: str, body: Any = None, *rest: str) -> Reply:
        if "/binding?" in path:
            note(f"{body['metadata']['name']} {body['target']['name']}\n")
        elif not path.endswith("/events"):
            return await send(client, method, path, body, *rest)
        return _CREATED

    def count_plan(judge: Judge, plan: Plan, decide: Decide) -> Outcome:
        outcome = recheck(judge, plan, decide)
        note(f"# {len(plan.placements)} {len(outcome.accepted)}\n")
        return outcome

    with (
        patch.object(KubeClient, "send", count),
        patch.object(Judge, "_recheck", count_plan),
        patch.object(sys, "argv", ["bayplan", "binder"]),
    ):
        main()


if __name__ == "__main__":
    run(Path(sys.argv[1]))
