"""Compare Bayplan with kube-scheduler on many clusters: `python -m tests.differential filters 100 150`."""

import argparse
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from bayplan.sandbox.control_plane import ControlPlane
from tests.differential.filters import compare_filters
from tests.differential.findings import Findings
from tests.differential.random_pods import FIXTURES
from tests.differential.scores import compare_scores
from tests.support.api import Api

COMPARISONS = {"filters": compare_filters, "scores": compare_scores}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("comparison", choices=COMPARISONS)
    parser.add_argument("start", type=int, help="the first seed; each seed makes one cluster")
    parser.add_argument("stop", type=int, help="the seed to stop before")
    options, findings = parser.parse_args(), Findings()
    with (
        tempfile.TemporaryDirectory(prefix="bayplan-test-") as directory,
        ControlPlane(Path(directory)) as plane,
        closing(Api(plane.kubeconfig)) as api,
    ):
        api.create(*FIXTURES)
        for seed in range(options.start, options.stop):
            COMPARISONS[options.comparison](plane, api, seed, findings)
    for subject, count in findings.covered.most_common():
        print(f"{count:7} {subject}")
    print(*findings.differences, sep="\n")
    print(*(f"{count} {name}" for name, count in findings.counts.items()), sep=", ", end=", ")
    print(f"{len(findings.differences)} differences")
    return bool(findings.differences)


if __name__ == "__main__":
    sys.exit(main())
