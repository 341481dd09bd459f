"""Every rule, in the order in which kube-scheduler asks them. A node reports the first that refuses it."""

from bayplan.rules import (
    attach_limits,
    cordon,
    devices,
    disks,
    gang_domain,
    host_ports,
    image_locality,
    node_affinity,
    pod_affinity,
    resources,
    scope,
    spread,
    taints,
    volume_binding,
    volume_zones,
)

RULES = (
    scope.RULE,
    node_affinity.PINNING_RULE,
    cordon.RULE,
    taints.RULE,
    node_affinity.RULE,
    gang_domain.RULE,
    host_ports.RULE,
    resources.RULE,
    disks.RULE,
    attach_limits.RULE,
    volume_binding.RULE,
    volume_zones.RULE,
    spread.RULE,
    pod_affinity.RULE,
    devices.RULE,
    image_locality.RULE,
)
