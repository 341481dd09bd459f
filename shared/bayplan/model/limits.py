"""How much one object may ask for. The API server allows anything that fits in 1.5 MiB."""

from collections.abc import Iterable

from bayplan.model.selectors import NOTHING, NodeTerm, Selector
from bayplan.model.shape import Shape

MAX_GRACE = 3600  # Nobody waits longer than this for a terminating pod, which caps how long a hold lasts.

# Of each thing, in the words of the message.
LIMITS = {
    "labels": 1024,
    "resource names": 64,
    "tolerations": 256,
    "host ports": 1024,
    "volume claims": 256,
    "unbound volume claims": 64,
    "inline disks": 256,
    "resource claims": 64,
    "pod affinity terms": 64,
    "spread constraints": 32,
    "label requirements": 256,
    "label values": 4096,
    "node requirements": 4096,
    "node values": 32_768,
    "Gt and Lt requirements": 16,
    "device requests": 128,
    "device selectors": 64,
    "roles": 256,
}

type Counts = dict[str, int]


def excess(counts: Counts) -> str:
    """Name the first limit that is passed, or return ""."""
    return next((f"more than {LIMITS[what]} {what}" for what in counts if counts[what] > LIMITS[what]), "")


def selector_counts(selectors: Iterable[Selector], subject: str = "label") -> Counts:
    requirements = [requirement for selector in selectors for requirement in selector]
    return {
        f"{subject} requirements": len(requirements),
        f"{subject} values": sum(len(each.values) for each in requirements),
        "Gt and Lt requirements": sum(each.operator in ("Gt", "Lt") for each in requirements),
    }


def node_counts(terms: Iterable[NodeTerm]) -> Counts:
    """An empty term costs as much as a requirement."""
    return selector_counts((term.labels + term.names or NOTHING for term in terms), "node")


def shape_counts(shape: Shape) -> Counts:
    selectors = [each.selector for each in shape.pod_terms] + [each.selector for each in shape.spreads]
    selectors += [term.namespace_selector or () for term in shape.pod_terms]
    counts = selector_counts(selectors)
    counts["label requirements"] += sum(len(spread.match_label_keys) for spread in shape.spreads)
    counts["label values"] += sum(len(term.namespaces) for term in shape.pod_terms)
    terms = [*(shape.node_terms or ()), *(term for _, term in shape.node_preferences)]
    return {
        "resource names": len(shape.requests) - 1,  # Bayplan adds `pods`.
        "tolerations": len(shape.tolerations),
        "host ports": len(shape.host_ports),
        "inline disks": len(shape.disks),
        "pod affinity terms": len(shape.pod_terms),
        "spread constraints": len(shape.spreads),
        **counts,
        **node_counts([NodeTerm(shape.node_selector), *terms] if shape.node_selector else terms),
    }
