"""`bayplan crds`: print definitions for `kubectl apply -f -`."""

import sys

import yaml

from bayplan.kube.groups.pod_group_crd import pod_group_crd
from bayplan.kube.queues.crd import queue_crd


def print_crds(pod_group: bool) -> None:
    # Another project's CRD only on request: applying it would replace the one that project installed.
    crds = [queue_crd(), *([pod_group_crd()] if pod_group else [])]
    yaml.safe_dump_all(crds, sys.stdout, sort_keys=False, explicit_start=True)
