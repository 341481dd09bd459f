"""Crowds: running pods that arrive by the thousand, as in a snapshot, are added up and counted at once."""

from collections.abc import Hashable, Iterator, Mapping, Set
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from bayplan.cluster.columns import Ints
from bayplan.cluster.seat import Seat, taken_seat
from bayplan.model.facts import Pod
from bayplan.model.shape import Shape

_TRAITS = attrgetter("priority", "scheduler", "mortal", "batch")  # With the shape, all that the columns read.


class Load(NamedTuple):
    """What alike pods take on each of their rows. To the columns it is like one pod's shape."""

    like: Seat
    rows: Ints
    requests: dict[str, Ints]
    scored: tuple[Ints, Ints]
    largest: dict[str, Ints]


def takes_only_resources(shape: Shape, offered: Set[str]) -> bool:
    return shape.requests.keys() <= offered and not (shape.host_ports or shape.disks or shape.unreadable)


def loads_of(pods: list[Pod], rows: list[int], shapes: Mapping[str, Shape]) -> Iterator[Load]:
    """`shapes` are those of the pods."""
    numbers = {key: number for number, key in enumerate(shapes)}
    shape_of, row_of = np.array([numbers[pod.shape] for pod in pods]), np.array(rows)
    requests = [shape.requests for shape in shapes.values()]
    amounts = {name: np.array([each.get(name, 0) for each in requests]) for name in set().union(*requests)}
    scored = np.array([shape.scored for shape in shapes.values()])
    kinds: dict[Hashable, int] = {}
    kind_of = np.array([kinds.setdefault(traits, len(kinds)) for traits in map(_TRAITS, pods)])
    for members in np.split(kind_of.argsort(), np.bincount(kind_of).cumsum())[:-1]:
        first, own = pods[members[0]], shape_of[members]
        asked = {name: column[own] for name, column in amounts.items() if column[own].any()}
        like = taken_seat(first, shapes[first.shape], None, is_evicted=False)
        yield _load(like, row_of[members], asked, scored[own])


def _load(like: Seat, rows: Ints, requests: dict[str, Ints], scored: Ints) -> Load:
    distinct, places = np.unique(rows, return_inverse=True)

    def by_row(combine: np.ufunc, amounts: Ints) -> Ints:
        combined = np.zeros(len(distinct), np.int64)
        combine.at(combined, places, amounts)
        return combined

    return Load(
        like,
        distinct,
        {name: by_row(np.add, each) for name, each in requests.items()},
        (by_row(np.add, scored[:, 0]), by_row(np.add, scored[:, 1])),
        {name: by_row(np.maximum, each) for name, each in requests.items()},
    )
