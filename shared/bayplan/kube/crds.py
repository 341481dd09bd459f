"""CustomResourceDefinitions, generated from pydantic models."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, WithJsonSchema
from pydantic.alias_generators import to_camel

_UNSIGNED = r"([0-9]+\.?[0-9]*|\.[0-9]+)([numkMGTPE]|[KMGTPE]i|[eE][+-]?[0-9]+)?"
Quantity = Annotated[
    int | str,
    WithJsonSchema(
        {
            "anyOf": [{"type": "integer"}, {"type": "string"}],
            "pattern": f"^[+-]?{_UNSIGNED}$",
            "x-kubernetes-int-or-string": True,
        }
    ),
]
# A quantity that is not negative. It has no type, because int-or-string would refuse a bare 0.5.
Amount = Annotated[
    float | str,
    WithJsonSchema(
        {
            "minimum": 0,
            "maxLength": 64,
            "pattern": rf"^\+?{_UNSIGNED}$",
            "x-kubernetes-preserve-unknown-fields": True,
        }
    ),
]


class Schema(BaseModel):
    """A part of a custom resource. A default only makes a field optional: the server fills in none."""

    model_config = ConfigDict(alias_generator=to_camel)


class Condition(Schema):
    type: str
    status: Literal["True", "False", "Unknown"]
    reason: str = ""
    message: str = ""
    observed_generation: int = 0
    last_transition_time: datetime = datetime.min


class Column(NamedTuple):
    name: str
    type: str
    jsonPath: str


def custom_resource_definition(
    group: str,
    version: str,
    kind: str,
    model: type[Schema],
    columns: Sequence[Column],
    short_names: Sequence[str],
    scope: Literal["Namespaced", "Cluster"] = "Namespaced",
) -> dict[str, Any]:
    """Define a kind with a status subresource."""
    schema, plural = model.model_json_schema(), f"{kind.lower()}s"
    served = {
        "name": version,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [column._asdict() for column in columns],
        "schema": {"openAPIV3Schema": _structural(schema, schema.get("$defs", {}))},
    }
    names = {"kind": kind, "plural": plural, "singular": kind.lower(), "shortNames": list(short_names)}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {"group": group, "scope": scope, "names": names, "versions": [served]},
    }


def _structural(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Inline references, which the API server does not follow."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | schema
    result = {key: value for key, value in schema.items() if key not in ("$ref", "$defs", "title", "default")}
    if "properties" in result:
        result["properties"] = {
            name: _structural(each, definitions) for name, each in result["properties"].items()
        }
    for key in ("items", "additionalProperties"):
        if isinstance(result.get(key), dict):
            result[key] = _structural(result[key], definitions)
    return result
