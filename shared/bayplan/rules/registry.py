"""Every rule, in the order in which kube-scheduler asks them. A node reports the first that refuses it."""

from bayplan.rules import (
    cordon,
    host_ports,
    image_locality,
    node_affinity,
    pod_affinity,
    resources,
    scope,
    spread,
    taints,
)

RULES = (
    scope.RULE,
    node_affinity.PINNING_RULE,
    cordon.RULE,
    taints.RULE,
    node_affinity.RULE,
    host_ports.RULE,
    resources.RULE,
    spread.RULE,
    pod_affinity.RULE,
    image_locality.RULE,
)
