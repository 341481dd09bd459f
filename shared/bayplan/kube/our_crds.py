"""The CustomResourceDefinitions of Bayplan's own kinds."""

from typing import Any

from bayplan.kube.movements.crd import movement_crd
from bayplan.kube.queues.crd import queue_crd
from bayplan.kube.reservations.crd import reservation_crd


def our_crds() -> list[dict[str, Any]]:
    return [queue_crd(), reservation_crd(), movement_crd()]
