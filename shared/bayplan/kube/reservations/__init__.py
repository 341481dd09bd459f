"""Reservation objects: their definition, and how they are read and written."""

from bayplan.kube.paths import namespaced
from bayplan.kube.queues import GROUP, VERSION

MAX_COUNT = 20_000
MAX_TTL = 365 * 86_400
MAX_TERMS = 64  # Of a selector, or of the tolerations.


def reservations_path(namespace: str, name: str | None = None) -> str:
    return namespaced(f"/apis/{GROUP}/{VERSION}", namespace, "reservations", name)
