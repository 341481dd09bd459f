"""The labels that any selector reads. Pods that differ only in others, such as a Job's index, are alike."""

from collections.abc import Iterable, Iterator

from bayplan.model.selectors import pack_labels, unpack_labels
from bayplan.model.shape import Shape

_MAX_REMEMBERED = 65_536


def keys_read_by(shape: Shape) -> Iterator[str]:
    for term in shape.pod_terms:
        yield from (requirement.key for requirement in term.selector)
    for spread in shape.spreads:
        yield from (requirement.key for requirement in spread.selector)
        yield from spread.match_label_keys


class ReadLabels:
    def __init__(self) -> None:
        self.version = 0  # Changes when an earlier answer has left out a label that matters now.
        self._read: set[str] = set()
        self._left_out: set[str] = set()
        self._answers: dict[str, str] = {}

    def add(self, keys: Iterable[str]) -> None:
        self._read.update(keys := set(keys))
        if not keys.isdisjoint(self._left_out):
            self.version += 1
            self._left_out.clear()
            self._answers.clear()

    def of(self, labels: str) -> str:
        if labels not in self._answers:
            if len(self._answers) >= _MAX_REMEMBERED:
                self._answers.clear()
            values = unpack_labels(labels)
            self._left_out |= values.keys() - self._read
            self._answers[labels] = pack_labels({key: values[key] for key in values.keys() & self._read})
        return self._answers[labels]
