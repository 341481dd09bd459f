"""What a pod or a group object asks for with Bayplan's own annotations."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from bayplan.kube.objects import Metadata
from bayplan.model.groups import MAX_GANG_SIZE, NODE_CLASS, Wishes
from bayplan.model.names import WORD

PREFIX = "bayplan.dev/"
GANG_SIZE = "bayplan.dev/gang-size"
REQUIRED = "bayplan.dev/topology-required"
PREFERRED = "bayplan.dev/topology-preferred"
WORKLOAD_TYPE = "bayplan.dev/workload-type"
MAX_TOPOLOGY_KEYS = 8

_MAX_TEXT = 3000  # The most keys of the greatest length fit.
_MAX_QUOTED = 40
_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"

LABEL_VALUE = re.compile(_NAME)
_LABEL_KEY = re.compile(rf"((?=[^/]{{1,253}}/){WORD}(\.{WORD})*/)?{_NAME}")


class WishError(ValueError):
    """Something cannot be read or honoured. The message is a sentence for the gang's pods to show."""


def marks_of(metadata: Metadata) -> dict[str, str]:
    """Labels and annotations as one, since users mix them up and a missed key would split a gang."""
    return metadata.labels | metadata.annotations


def quoted(text: str) -> str:
    return repr(text if len(text) <= _MAX_QUOTED else f"{text[:_MAX_QUOTED]}...")


def is_batch(marks: Mapping[str, str]) -> bool | None:
    return {"batch": True, "service": False}.get(marks.get(WORKLOAD_TYPE, "").strip())


def pod_wishes(marks: Mapping[str, str]) -> Wishes | None:
    size = marks.get(GANG_SIZE)
    wishes = _wishes(size and size[: _MAX_TEXT + 1], *_placing(marks))
    return None if wishes == Wishes() else wishes


def group_wishes(marks: Mapping[str, str]) -> Wishes:
    """The size is left out: a group has that in its spec."""
    return _wishes(None, *_placing(marks))


def topology_keys(source: str, keys: Iterable[str]) -> tuple[str, ...]:
    distinct = tuple(dict.fromkeys(filter(None, keys)))
    if len(distinct) > MAX_TOPOLOGY_KEYS:
        raise WishError(f"{source} has more than {MAX_TOPOLOGY_KEYS} keys")
    for key in distinct:
        if not _LABEL_KEY.fullmatch(key):
            raise WishError(f"{source} has {quoted(key)}, which is not a label key")
    return distinct


def _placing(marks: Mapping[str, str]) -> list[str]:
    # Cut, so that the cache holds no long text.
    return [marks.get(key, "")[: _MAX_TEXT + 1] for key in (NODE_CLASS, REQUIRED, PREFERRED)]


@lru_cache(maxsize=1024)
def _wishes(size: str | None, node_class: str, required: str, preferred: str) -> Wishes:
    try:
        return Wishes(
            size=0 if size is None else _size(_text(GANG_SIZE, size)),
            node_class=_node_class(_text(NODE_CLASS, node_class)),
            required=topology_keys(REQUIRED, map(str.strip, _text(REQUIRED, required).split(","))),
            preferred=topology_keys(PREFERRED, map(str.strip, _text(PREFERRED, preferred).split(","))),
        )
    except WishError as error:
        return Wishes(problem=str(error))


def _text(key: str, text: str) -> str:
    if len(text) > _MAX_TEXT:
        raise WishError(f"{key} is too long")
    return text.strip()


def _size(text: str) -> int:
    if not (re.fullmatch("[0-9]{1,9}", text) and 1 <= int(text) <= MAX_GANG_SIZE):
        raise WishError(f"{GANG_SIZE} is {quoted(text)}, not a whole number from 1 to {MAX_GANG_SIZE}")
    return int(text)


def _node_class(text: str) -> str:
    if text and not LABEL_VALUE.fullmatch(text):
        raise WishError(f"{NODE_CLASS} is {quoted(text)}, which is not a label value")
    return text
