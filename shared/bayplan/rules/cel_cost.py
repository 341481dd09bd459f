"""An upper bound on what a CEL expression costs on any device. The runtime limits only iterations.

A unit is about one step of the interpreter, one element of a list, or 64 bytes of text.
"""

import math
import re
from collections import defaultdict
from typing import NamedTuple

_Message = defaultdict[int, list[bytes]]

_CALLBACK = 100  # Of a function that is written in Python.
_CHOOSING = {"_?_:_", "or", "orValue", "value", "dyn", "optional.of", "optional.ofNonZeroValue"}
_INDEXING = {"_[_]", "_[?_]", "_?._"}
_LOGIC = {"_&&_", "_||_", "!_", "@not_strictly_false", "hasValue"}
_TESTS = {"_==_", "_!=_", "_<_", "_<=_", "_>_", "_>=_", "@in", "size", "startsWith", "endsWith"}
_SEARCHES = {"contains", "indexOf", "lastIndexOf", "replace", "split", "matches"}


class _Size(NamedTuple):
    depth: int = 0  # Of nested lists and maps.
    items: int = 0  # At all depths together.
    text: int = 0  # The longest string.

    @property
    def weight(self) -> int:
        return (1 + self.items) * (1 + self.text // 64)

    @property
    def inner(self) -> _Size:
        return _Size(self.depth - 1, self.items, self.text) if self.depth > 1 else _Size(text=self.text)


_DEVICE = _Size(3, 32, 96)  # The API server's limits on attributes and their names.


def cost_of(serialized: bytes, callbacks: set[str]) -> int:
    """`serialized` is a `cel.expr.CheckedExpr` in an `Any`. The numbers below are those of its fields."""
    meter = _Meter(callbacks)
    meter.size(_fields(_fields(serialized)[2][0])[4][0], {"device": _DEVICE})
    return meter.cost


class _Meter:
    def __init__(self, callbacks: set[str]) -> None:
        self.cost = 0
        self._callbacks = callbacks

    def size(self, expression: bytes, names: dict[str, _Size]) -> _Size:
        """Charge for the expression, and return how large its value can be."""
        self.cost += 1
        kind, (content, *_) = max(_fields(expression).items())
        node = _fields(content)
        match kind:
            case 3:  # A constant.
                return _Size(text=len(content))
            case 4:  # A name.
                return names.get(node[1][0].decode(), _Size())
            case 5:  # A field.
                return self.size(node[1][0], names).inner
            case 6:  # A call.
                arguments = node[1] + node[3]
                return self._call(node[2][0].decode(), arguments, [self.size(a, names) for a in arguments])
            case 9:
                return self._comprehension(node, names)
        parts = (
            node[1] if kind == 7 else [part for each in map(_fields, node[2]) for part in each[3] + each[4]]
        )
        sizes = [self.size(part, names) for part in parts]  # Of a list, or else a map.
        depth, _, text = _largest(sizes)
        return _Size(depth + 1, sum(1 + size.items for size in sizes), text)

    def _comprehension(self, node: _Message, names: dict[str, _Size]) -> _Size:
        """Every macro's step adds a bounded amount to its result. A binding has no steps."""
        over, start, result = self.size(node[2][0], names), self.size(node[4][0], names), node[3][0].decode()
        inside = names | {name.decode(): over.inner for name in node[1] + node[8]} | {result: start}
        before = self.cost
        self.size(node[5][0], inside)
        step = self.size(node[6][0], inside)
        self.cost = before + (self.cost - before) * over.items
        end = step._replace(items=start.items + over.items * step.items)
        return self.size(node[7][0], names | {result: end})

    def _call(self, name: str, arguments: list[bytes], sizes: list[_Size]) -> _Size:
        if name in _LOGIC:
            return _Size()
        if name in _INDEXING:
            return sizes[0].inner
        if name in _CHOOSING:
            return _largest(sizes)
        result = _Size() if name in _TESTS else _result(name, arguments, sizes)
        self.cost += result.weight + sum(size.weight for size in sizes)
        if name in self._callbacks:
            self.cost += _CALLBACK + result.text
        elif name in _SEARCHES:
            needle = _program_size(arguments[1]) if name == "matches" else 0
            self.cost += needle + sizes[0].weight * (needle + sizes[1].text) // 16
        elif name in ("distinct", "sort", "@sortByAssociatedKeys"):
            self.cost += result.weight * result.items // 8
        return result


def _result(name: str, arguments: list[bytes], sizes: list[_Size]) -> _Size:
    depth, items, text = _largest(sizes).depth, sum(s.items for s in sizes), sum(s.text for s in sizes)
    match name:
        case "lists.range":
            literal = _constant(arguments[0], 3)
            return _Size(1, 2**63 if literal is None else _varint(literal, 0)[0])
        case "split":
            return _Size(1, text + 1, text)
        case "join":
            return _Size(text=items * text)
        case "replace":
            return _Size(text=(sizes[0].text + 1) * (sizes[2].text + 1))
        case "format":  # `%.999f` is 6 bytes, and the largest number has 309 digits.
            return _Size(text=sizes[0].text * 256 + items * (2 * sizes[1].text + 320))
        case "strings.quote":
            return _Size(text=2 * text + 2)
    return _Size(depth, items, text if name == "_+_" else text + 32)


def _program_size(pattern: bytes) -> int:
    """RE2 compiles a pattern at each call. It unrolls repeats, and a Unicode class is a large automaton."""
    if (text := _constant(pattern, 6)) is None:
        return 2**63
    repeats = [int(most) + 1 for most in re.findall(rb"(\d{1,4}),?\}", text)]
    size = len(text) * min(math.prod(repeats), 1000) if b"){" in text else len(text) + sum(repeats)
    return size * (1000 if b"\\p" in text.lower() else 5)


def _largest(sizes: list[_Size]) -> _Size:
    return _Size(*map(max, zip(*sizes, strict=True)))


def _constant(expression: bytes, field: int) -> bytes | None:
    return next((value for constant in _fields(expression)[3] for value in _fields(constant)[field]), None)


def _fields(message: bytes) -> _Message:
    """Split a protobuf message. Numbers stay encoded."""
    fields, at = _Message(list), 0
    while at < len(message):
        tag, at = _varint(message, at)
        if tag & 7 == 2:
            length, at = _varint(message, at)
            end = at + length
        else:
            end = at + 8 if tag & 7 == 1 else _varint(message, at)[1]
        fields[tag >> 3].append(message[at:end])
        at = end
    return fields


def _varint(message: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value |= (message[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if message[at - 1] < 128:
            return value, at
