"""`bayplan crds`: print definitions for `kubectl apply -f -`."""

import sys

import yaml

from bayplan.kube.groups.pod_group_crd import pod_group_crd


def print_crds(pod_group: bool) -> None:
    # Another project's CRD only on request: applying it would replace the one that project installed.
    if pod_group:
        yaml.safe_dump(pod_group_crd(), sys.stdout, sort_keys=False, explicit_start=True)
    else:
        print(
            "Bayplan has no CRDs of its own. --pod-group prints one for scheduling.x-k8s.io.", file=sys.stderr
        )
