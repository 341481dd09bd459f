"""The search for devices that satisfy a pod's claims on one node."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from bayplan.cluster.devices import Devices
from bayplan.model.devices import (
    MAX_DEVICES_PER_CLAIM,
    Allocation,
    Ask,
    Device,
    DeviceDemand,
    DeviceId,
    DeviceSlice,
    Grant,
)
from bayplan.model.selectors import NodeTerm, Requirement
from bayplan.rules.device_cel import DeviceSelector, compile_selector

MAX_STEPS = 20_000  # On one node, beyond the ordinary ones.
_ORDINARY_STEPS = 32  # For each request and each device.
_COST_PER_STEP = 30  # Of selectors.


class TooCostlyError(Exception):
    """The search ran out of steps."""


class _Offer(NamedTuple):
    id: DeviceId
    device: Device
    slice: DeviceSlice


class _Pick(NamedTuple):
    claim: int
    ask: Ask
    offer: _Offer


class DeviceSearch:
    """Takes requests in order, each alternative in order, and backtracks. The first solution wins."""

    def __init__(
        self, devices: Devices, slices: Sequence[DeviceSlice], demands: Sequence[DeviceDemand]
    ) -> None:
        self._devices = devices
        self._demands = demands
        self._requests = [(claim, asks) for claim, demand in enumerate(demands) for asks in demand.requests]
        pools = [(each, devices.pool(each.driver, each.pool)) for each in slices]
        self._is_all_known = all(pool.complete and pool.valid for _, pool in pools)
        self._offers = [
            _Offer((each.driver, each.pool, device.name), device, each)
            for each, pool in pools
            if pool.valid and each.generation == pool.generation
            for device in each.devices
        ]
        self._matching: dict[Hashable, list[_Offer]] = {}
        self._picks: list[_Pick] = []
        self.steps = -_ORDINARY_STEPS * (len(self._requests) + len(self._offers))
        self._most = 0.0

    def run(self, most: float) -> list[Allocation] | None:
        """Return an allocation for each demand. Raises `SelectorError` and `TooCostlyError`."""
        self._most = most
        if self._is_outnumbered() or not self._satisfy(0):
            return None
        return [
            _allocation([p for p in self._picks if p.claim == claim]) for claim in range(len(self._demands))
        ]

    def _candidates(self, ask: Ask) -> list[_Offer]:
        """Return the devices that match. Unless all of them are wanted, those in use are not even tried."""
        if (key := (ask.device_class, ask.selectors, ask.count is None, ask.admin)) not in self._matching:
            expressions = (*self._devices.device_classes[ask.device_class].selectors, *ask.selectors)
            selectors = [compile_selector(expression) for expression in expressions]
            self._matching[key] = [
                offer
                for offer in self._offers
                if (ask.count is None or self._is_usable(ask, offer))
                and all(self._selects(selector, offer) for selector in selectors)
            ]
        return self._matching[key]

    def _selects(self, selector: DeviceSelector, offer: _Offer) -> bool:
        before = selector.spent
        is_selected = selector.matches(offer.slice.driver, offer.device)
        self._take((selector.spent - before) // _COST_PER_STEP)
        return is_selected

    def _take(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self._most:
            raise TooCostlyError

    def _is_usable(self, ask: Ask, offer: _Offer) -> bool:
        return not offer.device.unsupported and (ask.admin or offer.id not in self._devices.taken)

    def _is_outnumbered(self) -> bool:
        """Backtracking would take exponentially long to find out that there are simply too few."""
        plain = [asks[0] for _, asks in self._requests if len(asks) == 1 and not asks[0].admin]
        if len(plain) < 2:
            return False
        return sum(ask.count or 1 for ask in plain) > len(
            {o.id for ask in plain for o in self._candidates(ask)}
        )

    def _satisfy(self, request: int) -> bool:
        if request == len(self._requests):
            return True
        claim, asks = self._requests[request]
        room = MAX_DEVICES_PER_CLAIM - sum(pick.claim == claim for pick in self._picks)
        self._take(len(asks) - 1)
        for ask in asks:
            offers = self._candidates(ask)
            if ask.count is None and not (
                self._is_all_known and all(self._is_usable(ask, o) for o in offers)
            ):
                continue
            count = len(offers) if ask.count is None else ask.count
            if 0 < count <= room and any(
                self._satisfy(request + 1) for _ in self._pick(claim, ask, offers, count)
            ):
                return True
        return False

    def _pick(self, claim: int, ask: Ask, offers: list[_Offer], count: int) -> Iterator[None]:
        """Yield once for each way to pick that many, with those picks in place. Stopping keeps them."""
        if not count:
            yield
            return
        for index in range(len(offers) - count + 1):
            self._take(1)
            if self._is_compatible(pick := _Pick(claim, ask, offers[index])):
                self._picks.append(pick)
                yield from self._pick(claim, ask, offers[index + 1 :], count - 1)
                self._picks.pop()

    def _is_compatible(self, new: _Pick) -> bool:
        for pick in self._picks:
            # Admin access shares a device with other claims, but no claim gets one device twice.
            if pick.offer.id == new.offer.id and (pick.claim == new.claim or not new.ask.admin):
                return False
        for constraint in self._demands[new.claim].constraints:
            if _is_bound_by(new.ask, constraint.requests):
                value = new.offer.device.attributes.get(constraint.attribute)
                others = (
                    p
                    for p in self._picks
                    if p.claim == new.claim and _is_bound_by(p.ask, constraint.requests)
                )
                first = next(others, new).offer.device.attributes.get(constraint.attribute)
                if value is None or (type(value), value) != (type(first), first):
                    return False
        return True


def _is_bound_by(ask: Ask, requests: tuple[str, ...]) -> bool:
    return not requests or ask.name in requests or ask.name.partition("/")[0] in requests


def _allocation(picks: list[_Pick]) -> Allocation:
    grants = tuple(Grant(pick.ask.name, pick.offer.id, pick.ask.admin) for pick in picks)
    slices = [pick.offer.slice for pick in picks]
    if node := next((each.node for each in slices if each.node), ""):
        return Allocation(grants, (NodeTerm(names=(Requirement("metadata.name", "In", (node,)),)),))
    terms = [term for each in slices for term in each.node_terms or ()]  # A slice has one term at most.
    labels = tuple(dict.fromkeys(requirement for term in terms for requirement in term.labels))
    names = tuple(dict.fromkeys(requirement for term in terms for requirement in term.names))
    return Allocation(grants, (NodeTerm(labels, names),) if terms else None)
