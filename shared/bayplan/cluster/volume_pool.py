"""The unclaimed volumes of one storage class, arranged so that every node's best match is found at once."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from bayplan.cluster.columns import Categories, Ints
from bayplan.model.selectors import NodeTerm, selects
from bayplan.model.storage import Access, Volume, VolumeClaim

type Reach = tuple[NodeTerm, ...] | None  # A node affinity. Volumes with the same one form a site.


def suits(offered: Access, asked: Access) -> bool:
    return (offered.block, offered.attributes_class) == (asked.block, asked.attributes_class)


class VolumePool:
    """Volumes are numbered from the smallest up, so the lowest number is the best match."""

    def __init__(self, volumes: dict[str, Volume], size: int, rows_of: Callable[[Reach], Ints]) -> None:
        self.names = sorted(volumes, key=lambda name: (volumes[name].size, name))
        self.none = len(self.names)  # The number that stands for no volume.
        self._numbers = {name: number for number, name in enumerate(self.names)}
        self._size = size
        self._sizes = np.array([volumes[name].size for name in self.names], np.int64)
        self._access, self._labels = Categories[Access](self.none), Categories[str](self.none)
        sites: dict[Reach, int] = {}
        site_of = []
        for number, name in enumerate(self.names):
            volume = volumes[name]
            self._access.set(number, volume.access)
            self._labels.set(number, volume.labels)
            site_of.append(sites.setdefault(volume.node_terms, len(sites)))
        self._site_of, self._site_count = np.array(site_of, np.int64), len(sites)
        reaches = [rows_of(terms) for terms in sites]
        # One link for each site and each row that it reaches.
        self._link_rows = np.concatenate([*reaches, np.zeros(0, np.int64)])
        self._link_sites = np.repeat(np.arange(len(sites)), np.array([len(rows) for rows in reaches], int))

    def best(self, claim: VolumeClaim, taken: Iterable[str], earlier: Sequence[Ints]) -> Ints:
        """Return each row's smallest matching volume that the pod's `earlier` claims did not get there."""
        eligible = (self._sizes >= claim.size) & self._access.map(
            lambda access: bool(access and suits(access, claim.access) and access.modes >= claim.access.modes)
        )
        if claim.selector:
            eligible &= self._labels.map(lambda labels: selects(claim.selector, labels or ""))
        eligible[[self._numbers[name] for name in taken if name in self._numbers]] = False
        left = eligible.nonzero()[0]
        best = np.full(self._size, self.none)
        for _ in range(len(earlier) + 1):  # Each earlier claim can cost a site one more of its best.
            if not len(left):
                break
            first = np.full(self._site_count, self.none)
            np.minimum.at(first, self._site_of[left], left)
            offers = first[self._link_sites]
            for chosen in earlier:
                offers[offers == chosen[self._link_rows]] = self.none
            np.minimum.at(best, self._link_rows, offers)
            left = left[first[self._site_of[left]] != left]
        return best
