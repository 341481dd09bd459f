"""Device selectors, run on the CEL project's own runtime.

Quantities and versions are bytes there, in one canonical spelling each, so that `==` compares by value.
"""

import re
from collections.abc import Callable, Hashable
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

import msgspec
from cel_expr_python import cel

from bayplan.model.devices import Attribute, Device
from bayplan.model.quantity import parse_exact
from bayplan.rules.cel_cost import cost_of

MAX_COST = 50_000
_MAX_REMEMBERED = 262_144
_EVALUATION_COST = 400  # Of handing a device over.
_NUMBER = r"(0|[1-9][0-9]*)"
_VERSION = re.compile(rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-([0-9A-Za-z.-]+))?(?:\+[0-9A-Za-z.-]+)?")
_DOMAIN = r"""device\.(attributes|capacity)\[\s*["']([^"'\\]*)["']\s*\]"""
_FIELD = re.compile(rf"{_DOMAIN}\.\??(\w+)\b(?!\s*\()")


class SelectorError(Exception):
    """An expression does not compile, or failed on a device."""


def _quantity(amount: Fraction) -> bytes:
    return f"q{amount}".encode()


def _amount(value: bytes) -> Fraction:
    """Any bytes may get here, and `Fraction` would work out `1e999999999`."""
    numerator, _, denominator = value.removeprefix(b"q").partition(b"/")
    return Fraction(int(numerator), int(denominator or 1))


def _version(text: str) -> bytes:
    if not _VERSION.fullmatch(text):
        raise ValueError(f"{text!r} is not a semantic version")
    return f"v{text.partition('+')[0]}".encode()


def _precedence(value: bytes) -> Any:
    if not (version := _VERSION.fullmatch(value.decode().removeprefix("v"))):
        return _amount(value)
    *numbers, early = version.groups()
    marks = [(0, int(mark), "") if mark.isdecimal() else (1, 0, mark) for mark in (early or "").split(".")]
    return (*map(int, numbers), early is None, marks)


def _compare(left: bytes, right: bytes) -> int:
    return int(_precedence(left) > _precedence(right)) - int(_precedence(left) < _precedence(right))


def _parses(parse: Callable[[str], object]) -> Callable[[str], bool]:
    def succeeds(text: str) -> bool:
        try:
            parse(text)
        except ValueError:
            return False
        return True

    return succeeds


def _is_integer(value: bytes) -> bool:
    return _amount(value).denominator == 1 and -(2**63) <= _amount(value) < 2**63


def _as_integer(value: bytes) -> int:
    if not _is_integer(value):
        raise ValueError("cannot convert value to integer")
    return int(_amount(value))


def _library() -> list[tuple[str, list[cel.Type], cel.Type, Callable[..., Any]]]:
    """Return each function's name, parameters, result and implementation."""
    text, value, integer, truth = cel.Type.STRING, cel.Type.BYTES, cel.Type.INT, cel.Type.BOOL
    return [
        ("quantity", [text], value, lambda each: _quantity(parse_exact(each))),
        ("isQuantity", [text], truth, _parses(parse_exact)),
        ("semver", [text], value, _version),
        ("isSemver", [text], truth, _parses(_version)),
        ("compareTo", [value, value], integer, _compare),
        ("isGreaterThan", [value, value], truth, lambda a, b: _compare(a, b) > 0),
        ("isLessThan", [value, value], truth, lambda a, b: _compare(a, b) < 0),
        ("add", [value, value], value, lambda a, b: _quantity(_amount(a) + _amount(b))),
        ("add", [value, integer], value, lambda a, b: _quantity(_amount(a) + b)),
        ("sub", [value, value], value, lambda a, b: _quantity(_amount(a) - _amount(b))),
        ("sub", [value, integer], value, lambda a, b: _quantity(_amount(a) - b)),
        ("sign", [value], integer, lambda a: _compare(a, b"q0")),
        ("isInteger", [value], truth, _is_integer),
        ("asInteger", [value], integer, _as_integer),
        ("asApproximateFloat", [value], cel.Type.DOUBLE, lambda a: float(_amount(a))),
        ("major", [value], integer, lambda a: _precedence(a)[0]),
        ("minor", [value], integer, lambda a: _precedence(a)[1]),
        ("patch", [value], integer, lambda a: _precedence(a)[2]),
    ]


@cache
def _environment() -> cel.Env:
    from cel_expr_python.ext import ext_bindings, ext_lists, ext_optional, ext_strings

    overloads: dict[str, list[cel.Overload]] = {}
    for index, (name, parameters, result, impl) in enumerate(_library()):
        # Kubernetes spells it `sign(quantity)`.
        is_method = parameters[0] == cel.Type.BYTES and name != "sign"
        overload = cel.Overload(f"{name}{index}", result, parameters, is_method, impl)
        overloads.setdefault(name, []).append(overload)
    return cel.NewEnv(
        variables={"device": cel.Type.DYN},
        extensions=[
            ext_bindings.ExtBindings(),
            ext_lists.ExtLists(),
            ext_optional.ExtOptional(),
            ext_strings.ExtStrings(),
        ],
        functions=[cel.FunctionDecl(name, forms) for name, forms in overloads.items()],
    )


class DeviceSelector:
    _verdicts: dict[Hashable, bool | None] = {}  # Of all selectors, so that one bound holds.

    def __init__(self, expression: str) -> None:
        try:
            self._program = _environment().compile(expression)
        except RuntimeError as error:
            raise SelectorError(str(error).partition("\n")[0].rpartition("ERROR: ")[2]) from None
        self._cost = cost_of(self._program.serialize(), {name for name, *_ in _library()})
        if self._cost > MAX_COST:
            raise SelectorError(f"its estimated cost is over the limit of {MAX_COST}")
        self.spent = 0  # The cost of all its evaluations.
        self._token = object()
        self._domains = re.findall(_DOMAIN, expression)
        # Devices differ in their serial numbers. If an expression names all that it reads, most look alike.
        fields = _FIELD.findall(expression)
        is_plain = expression.count("device") == expression.count("device.driver") + len(fields)
        self._reads = [(kind, f"{domain}/{name}") for kind, domain, name in fields] if is_plain else None

    def matches(self, driver: str, device: Device) -> bool:
        if self._reads is None:
            read: object = (device.attributes, device.capacity)
        else:
            read = [getattr(device, kind).get(name) for kind, name in self._reads]
        key = (self._token, driver, msgspec.json.encode(read))
        if key not in self._verdicts:
            if len(self._verdicts) >= _MAX_REMEMBERED:
                self._verdicts.clear()
            self.spent += self._cost + _EVALUATION_COST
            self._verdicts[key] = self._evaluate(driver, device)
        if (verdict := self._verdicts[key]) is None:
            raise SelectorError
        return verdict

    def _evaluate(self, driver: str, device: Device) -> bool | None:
        data: dict[str, Any] = {"driver": driver, "attributes": {}, "capacity": {}}
        for kind, domain in self._domains:  # Kubernetes gives an empty map for a domain that is not there.
            data[kind][domain] = {}
        try:
            capacity = {name: _quantity(parse_exact(text)) for name, text in device.capacity.items()}
            attributes = {name: _attribute(value) for name, value in device.attributes.items()}
            for kind, values in (("attributes", attributes), ("capacity", capacity)):
                for qualified, content in values.items():
                    domain, _, name = qualified.partition("/")
                    data[kind].setdefault(domain, {})[name] = content
            result = self._program.eval(data={"device": data})
        except RuntimeError, ValueError:
            return None
        return bool(result.value()) if result.type() == cel.Type.BOOL else None


def _attribute(value: Attribute) -> object:
    return _version(value["version"]) if isinstance(value, dict) else value


@lru_cache(maxsize=512)
def compile_selector(expression: str) -> DeviceSelector:
    return DeviceSelector(expression)
