"""YAML, built from libyaml's events. Its composer recurses without limit, and forgets how numbers looked."""

from collections.abc import Iterator
from typing import Any

import yaml

from bayplan.kube.manifests.fields import Fields
from bayplan.kube.manifests.scalars import MAX_DEPTH, TOO_DEEP, Bare
from bayplan.kube.wishes import quoted

MAX_ALIASED = 16 * 2**20  # Characters that a file's aliases may stand for in all.
_NODE_WEIGHT = 8  # What a value counts for besides its text.
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})


def parse_yaml(text: str) -> Iterator[tuple[int, Any]]:
    """Yield each document with its first line. Errors never quote the text, which may hold secrets."""
    try:
        yield from _Builder(text).documents()
    except yaml.MarkedYAMLError as error:
        mark, start = error.problem_mark, error.context_mark
        context = f" ({error.context} from line {start.line + 1})" if start else ""
        if "cannot start any token" in str(error.problem):
            context = ", such as a tab, ` or @"
        raise ValueError(f"line {mark.line + 1 if mark else 1}: {error.problem}{context}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise ValueError(f"line {line}: {error.reason}") from None


def _error(event: Any, problem: str) -> ValueError:
    return ValueError(f"line {event.start_mark.line + 1}: {problem}")


class _Builder:
    def __init__(self, text: str) -> None:
        parser: Any = yaml.CBaseLoader(text)
        self._next = parser.get_event
        self._anchors: dict[str, tuple[Any, int]] = {}  # Each with its weight.
        self._aliased = self._weight = 0

    def documents(self) -> Iterator[tuple[int, Any]]:
        while event := self._next():
            if type(event) is yaml.DocumentStartEvent:
                self._anchors.clear()
                first = self._next()
                yield first.start_mark.line + 1, self._value(first, 0)

    def _value(self, event: Any, depth: int) -> Any:
        form, before = type(event), self._weight
        self._weight += _NODE_WEIGHT
        if form is yaml.ScalarEvent:
            value = event.value
            self._weight += len(value)
            if not event.style and event.tag != "tag:yaml.org,2002:str":
                value = None if value in _NULLS else Bare(value)
        elif form is yaml.AliasEvent:
            return self._alias(event)
        elif depth > MAX_DEPTH:
            raise _error(event, TOO_DEEP)
        elif form is yaml.MappingStartEvent:
            value = self._mapping(depth + 1)
        else:
            value = []
            while type(item := self._next()) is not yaml.SequenceEndEvent:
                value.append(self._value(item, depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = value, self._weight - before
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _error(event, "an alias has no anchor before it; quote a value that starts with *")
        value, weight = self._anchors[event.anchor]
        self._weight += weight
        self._aliased += weight
        if self._aliased > MAX_ALIASED:
            raise _error(event, f"aliases expand to more than {MAX_ALIASED >> 20} MiB")
        return value

    def _mapping(self, depth: int) -> Fields:
        own: Fields = {}
        merged: Fields = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key, value = self._value(event, depth), self._value(self._next(), depth)
            if isinstance(key, dict | list):
                raise _error(event, "a key is not text; is this a template that has yet to be rendered?")
            if type(key) is Bare and key == "<<":
                for source in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise _error(event, "only mappings can be merged with <<")
                    merged |= source
            elif (key := str(key or "")) in own:
                raise _error(event, f"the key {quoted(key)} appears twice; is a --- or a - missing?")
            else:
                own[key] = value
        return merged | own if merged else own
