"""A file of YAML or JSON, split into its objects."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from bayplan.kube.manifests.fields import Fields, located
from bayplan.kube.manifests.json_text import parse_json
from bayplan.kube.manifests.scalars import TOO_DEEP, typed
from bayplan.kube.manifests.yaml_text import parse_yaml
from bayplan.kube.objects import Part, RawJson
from bayplan.model.errors import BayplanError

MAX_BYTES = 4 * 2**30
MAX_YAML = 128 * 2**20
# Longer JSON is a program's output. Its objects stay unparsed, so a key that appears twice goes unnoticed.
MAX_PARSED_JSON = 2**20

_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')


class _Names(Part):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    uid: str = ""


class _Head(Part):
    api_version: str = ""
    kind: str = ""
    metadata: _Names = msgspec.field(default_factory=_Names)


class _RawHead(_Head):
    items: list[Raw] | None = None


class Document(NamedTuple):
    """One object. Its kind is empty if it states none, or if `problem` says why that cannot be read."""

    place: str  # The file, and where in it.
    content: Fields | Raw
    api_version: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""
    name_prefix: str = ""  # Its generateName.
    problem: str = ""

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def title(self) -> str:
        key = f"{self.namespace}/{self.name}" if self.namespace and self.name else self.name
        return f"{self.kind} {key}".strip()

    def json(self) -> RawJson:
        return self.content if isinstance(self.content, Raw) else msgspec.json.encode(self.content)

    def fields(self) -> Fields:
        """Return a copy, which the caller may change."""
        fields: Fields = typed(_parsed(self.content))
        return fields

    def describe(self, error: ValueError) -> str:
        return ": ".join(filter(None, (self.place, self.title, str(located(error)))))

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Errors in the block are about this object."""
        try:
            yield
        except ValueError as error:
            raise BayplanError(self.describe(error)) from None


def read_documents(name: str, content: bytes) -> list[Document]:
    if len(content) > MAX_BYTES:
        raise BayplanError(f"{name} is larger than {MAX_BYTES >> 30} GiB")
    try:
        values = _values(content.decode(json.detect_encoding(content)))
        return [each for place, value in values for each in split(f"{name}, {place}", value)]
    except UnicodeError:
        raise BayplanError(f"{name} is not text in UTF-8 or UTF-16") from None
    except RecursionError:
        raise BayplanError(f"{name}: {TOO_DEEP}") from None
    except ValueError as error:
        raise BayplanError(f"{name}: {error}") from None


def split(place: str, value: Any) -> Iterator[Document]:
    """Yield the objects in a parsed value, which may be a list of them."""
    return _objects(place, value if isinstance(value, Raw) else typed(value), _Head())


def _values(text: str) -> list[tuple[str, Any]]:
    if _JSON_START.match(text):
        if len(text) > MAX_PARSED_JSON:
            return [(f"document {number}", raw) for number, raw in enumerate(_read_raw(text), 1)]
        with suppress(json.JSONDecodeError):  # YAML can start the same way.
            return [(f"line {line}", value) for line, value in parse_json(text)]
    if len(text) > MAX_YAML:
        raise ValueError(f"YAML is read up to {MAX_YAML >> 20} MiB; use kubectl's -o json")
    return [(f"line {line}", value) for line, value in parse_yaml(text)]


def _objects(place: str, value: Any, implied: _Head) -> Iterator[Document]:
    head: _Head
    if isinstance(value, Raw):
        try:
            head = raw_head = _read_head(value)
        except msgspec.ValidationError:
            yield from _objects(place, typed(_parsed(value)), implied)
            return
        items: Any = raw_head.items
    elif isinstance(value, dict):
        try:
            head, items = msgspec.convert(value, _Head), value.get("items")
        except ValueError as error:
            yield Document(place, {}, problem=str(located(error)))
            return
    elif isinstance(value, list):
        head, items = _Head(), value
    else:
        if value is not None:
            yield Document(place, {}, problem="this is not a Kubernetes object")
        return
    version, kind, names = head.api_version or implied.api_version, head.kind or implied.kind, head.metadata
    if isinstance(items, list) and (kind.endswith("List") or not kind):
        of_items = _Head(version, kind.removesuffix("List"))
        for number, item in enumerate(items, 1):
            yield from _objects(f"{place}, item {number}", item, of_items)
    elif value and (names.name or not kind.endswith("List")):
        yield Document(
            place, value, version, kind, names.namespace, names.name, names.uid, names.generate_name
        )


def _parsed(content: Fields | Raw) -> Any:
    return next(parse_json(bytes(content).decode()))[1] if isinstance(content, Raw) else content


_read_raw = msgspec.json.Decoder(Raw).decode_lines
_read_head = msgspec.json.Decoder(_RawHead).decode
