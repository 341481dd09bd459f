"""Unquoted values, typed by their field: `1.10` is text in a label, and `3` a number of replicas."""

import re
from decimal import Decimal
from typing import Any

MAX_DEPTH = 200
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"

# Everything under these is text, as is everything under a key that ends in `Name`.
_TEXT = frozenset(
    {"name", "namespace", "namespaces", "uid", "resourceVersion", "image", "parent", "queue", "version"}
    | {"labels", "annotations", "selector", "nodeSelector", "matchLabels", "values", "taints", "tolerations"}
    | {"requests", "limits", "overhead", "capacity", "allocatable", "allocatedResources", "maximumVolumeSize"}
    | {"volumeHandle", "volumeID", "string"}
)
_NAMESAKES = {("devices", "requests"), ("drivers", "allocatable")}  # These hold counts.
_FREELY_KEYED = ("attributes", "minTaskMember")  # Their keys are the user's words, not fields.
# YAML 1.1, which is what kubectl reads.
_BOOLEANS = {
    spelling: value
    for value, words in ((True, ("true", "yes", "on", "y")), (False, ("false", "no", "off", "n")))
    for word in words
    for spelling in (word, word.title(), word.upper())
}
_OCTAL = re.compile(r"[-+]?0o?[0-7]{1,22}")
_HEXADECIMAL = re.compile(r"[-+]?0x[0-9a-fA-F]{1,16}")
_DECIMAL = re.compile(r"[-+]?[0-9][0-9_]{0,24}(\.[0-9]{0,20})?([eE]\+?[0-9]{1,2})?")


class Bare(str):
    """A value as it was written, without quotes."""

    __slots__ = ()


def typed(value: Any, field: str = "", is_text: bool = False, depth: int = 0) -> Any:
    """Return a copy without bare values, and without the null fields that stand for absent ones."""
    if type(value) is Bare:
        return str(value) if is_text else _resolved(value)
    if depth > MAX_DEPTH:
        raise ValueError(TOO_DEEP)
    if isinstance(value, dict):
        return {
            key: each
            if type(each) is str
            else typed(each, key, is_text or _holds_text(field, key), depth + 1)
            for key, each in value.items()
            if each is not None
        }
    if isinstance(value, list):
        return [typed(each, field, is_text, depth + 1) for each in value]
    return str(value).lower() if is_text and isinstance(value, int | float) else value


def _holds_text(parent: str, key: str) -> bool:
    is_exempt = parent in _FREELY_KEYED or (parent, key) in _NAMESAKES
    return not is_exempt and (key in _TEXT or key.endswith("Name"))


def _resolved(text: str) -> bool | int | str:
    """A fraction stays text, since the only ones in the API are quantities."""
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    if _OCTAL.fullmatch(text):
        return int(text, 8)
    if _HEXADECIMAL.fullmatch(text):
        return int(text, 16)
    if _DECIMAL.fullmatch(text) and (number := Decimal(text.replace("_", ""))) == int(number):
        return int(number)
    return str(text)
