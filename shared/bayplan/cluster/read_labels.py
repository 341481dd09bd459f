"""The labels that any selector reads. Pods that differ only in others, such as a Job's index, are alike."""

from collections.abc import Iterable, Iterator
from itertools import islice

from bayplan.model.selectors import pack_labels, unpack_labels
from bayplan.model.shape import Shape

_MAX_REMEMBERED = 2**23  # Characters.


def keys_read_by(shape: Shape) -> Iterator[str]:
    for term in shape.pod_terms:
        yield from (requirement.key for requirement in term.selector)
    for spread in shape.spreads:
        yield from (requirement.key for requirement in spread.selector)
        yield from spread.match_label_keys


class ReadLabels:
    def __init__(self) -> None:
        self.version = 0  # How many keys are read.
        self._read: dict[str, None] = {}  # In the order in which they came.
        self._answers: dict[str, str] = {}
        self._remembered = 0

    def add(self, keys: Iterable[str]) -> None:
        self._read.update(dict.fromkeys(keys))
        if self.version != len(self._read):
            self.version = len(self._read)
            self._forget()

    def since(self, version: int) -> set[str]:
        """Return the keys that answers of that version left out, and that matter now."""
        return set(islice(reversed(self._read), self.version - version))

    def of(self, labels: str) -> str:
        if labels not in self._answers:
            if self._remembered >= _MAX_REMEMBERED:
                self._forget()
            self._remembered += len(labels)
            read = {key: value for key, value in unpack_labels(labels).items() if key in self._read}
            self._answers[labels] = pack_labels(read)
        return self._answers[labels]

    def _forget(self) -> None:
        self._answers.clear()
        self._remembered = 0
