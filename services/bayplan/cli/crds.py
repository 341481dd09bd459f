"""`bayplan crds`: print definitions for `kubectl apply -f -`."""

import sys

import yaml

from bayplan.kube.groups.pod_group_crd import pod_group_crd
from bayplan.kube.our_crds import our_crds


def print_crds(pod_group: bool) -> None:
    # Another project's CRD only on request: applying it would replace the one that project installed.
    crds = [*our_crds(), *([pod_group_crd()] if pod_group else [])]
    yaml.safe_dump_all(crds, sys.stdout, sort_keys=False, explicit_start=True)
