"""Jobs wait at a home with no nodes, and are handed over to a large peer that has room for only some.

Both clusters are real, with Job controllers and no kubelet. The clock runs from the start of the jobs service
until the last copy is resumed.
"""

import argparse
import io
import os
import tempfile
import time
from contextlib import ExitStack, redirect_stdout
from pathlib import Path

from benchmarks.verification import all_bound, none_overcommitted
from tests.live.pair import invitation, start_home, start_peer
from tests.live.stage import job
from tests.support.manifests import container, node
from tests.support.waiting import consistently, eventually

_GPU = "nvidia.com/gpu"
_JOBS = "/apis/batch/v1/namespaces/default/jobs"
_SIZE = 4


def measure(cleanup: ExitStack, scratch: Path, nodes: int, jobs: int, surplus: int) -> str:
    """Each pod takes all the GPUs of a node, and just enough nodes have any."""
    home, peer = start_home(cleanup, scratch), start_peer(cleanup, scratch)
    peer.api.create(invitation("default"))
    peer.api.create(
        *(node(f"n{index}", extended={_GPU: 8 * (index < jobs * _SIZE)}) for index in range(nodes))
    )
    spec = {"pod_spec": {"containers": [container(cpu=1, **{_GPU: 8})]}, "managedBy": "bayplan.dev/overflow"}
    home.api.create(*(job(f"job-{index}", _SIZE, 0, **spec) for index in range(jobs + surplus)))
    for side, count in ((home, 0), (peer, nodes)):
        side.bayplan.until_roster(1)
        eventually(lambda side=side, count=count: side.bayplan.redis.hlen("bayplan:nodes") == count)
    entry = {
        "kubeconfig": str(peer.kubeconfig),
        "redisUrl": peer.bayplan.redis_url,
        "namespaces": ["default"],
    }
    home.bayplan.configure(peers=[{"name": "peer", **entry}])

    def resumed() -> int:
        return sum(not each["spec"]["suspend"] for each in peer.api.get(_JOBS)["items"])

    load, started = os.getloadavg()[0], time.monotonic()
    home.bayplan.start("jobs", BAYPLAN_KUBECONFIG=str(home.kubeconfig))
    eventually(lambda: resumed() >= jobs, 300, interval=0.5)
    handed_over = time.monotonic() - started
    peer.api.until_bound(jobs * _SIZE)
    bound = time.monotonic() - started
    consistently(lambda: len(peer.api.get(_JOBS)["items"]) == jobs, 5)
    listed = (peer.api.get("/api/v1/nodes")["items"], list(peer.api.pods().values()))
    if faults := [*all_bound(*listed), *none_overcommitted(*listed)]:
        raise SystemExit("\n".join(faults[:10]))
    return (
        f"{jobs} gangs of {_SIZE} handed over to {nodes:,} nodes in {handed_over:.1f} s, "
        f"and bound in {bound:.1f} s; "
        f"{surplus} more stayed at home. Load beforehand: {load:.1f} on {os.cpu_count()} cores."
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.overflow", description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--jobs", type=int, default=200, help="those that fit")
    parser.add_argument("--surplus", type=int, default=50, help="those that do not")
    options = parser.parse_args()
    with ExitStack() as cleanup:
        cleanup.enter_context(redirect_stdout(io.StringIO()))  # The services' logs.
        scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="bayplan-")))
        result = measure(cleanup, scratch, options.nodes, options.jobs, options.surplus)
    print(result)


if __name__ == "__main__":
    main()
