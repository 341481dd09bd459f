"""JSON values, one after another, with their numbers as they were written."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from bayplan.kube.manifests.fields import Fields
from bayplan.kube.manifests.scalars import Bare
from bayplan.kube.wishes import quoted

_VISIBLE = re.compile(r"\S")


def parse_json(text: str) -> Iterator[tuple[int, Any]]:
    """Yield each value with its first line."""
    line, start, end = 1, 0, 0
    while found := _VISIBLE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = _decode(text, start)
        except KeyError as error:
            raise ValueError(f"line {line}: the key {quoted(error.args[0])} appears twice") from None
        yield line, value


def _mapping(pairs: list[tuple[str, Any]]) -> Fields:
    if len(mapping := dict(pairs)) < len(pairs):
        raise KeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return mapping


_decode = json.JSONDecoder(object_pairs_hook=_mapping, parse_float=Bare, parse_int=Bare).raw_decode
