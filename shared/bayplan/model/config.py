"""The config file's contents."""

from collections import Counter
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator
from pydantic.alias_generators import to_camel

from bayplan.model.decisions import Policy
from bayplan.model.errors import BayplanError
from bayplan.model.names import OBJECT_NAME
from bayplan.model.reports import HOME
from bayplan.model.selectors import equal_to

_MAX_DEPTH = 20
MAX_CONFIG_BYTES = 256 * 1024
MAX_PEERS = 16
_YEAR = 365 * 86_400

ObjectName = Annotated[str, Field(pattern=OBJECT_NAME, max_length=253)]


class Peer(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, alias_generator=to_camel)

    name: Annotated[ObjectName, Field(max_length=63)]
    kubeconfig: str = Field(min_length=1)
    context: str | None = None
    redis_url: SecretStr = Field(min_length=1)
    redis_password_file: str | None = None
    namespaces: list[ObjectName | Literal["*"]] = []


class Config(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, alias_generator=to_camel)

    scheduler_names: list[ObjectName] = []
    node_selector: dict[str, str] = {}
    scoring: Literal["leastAllocated", "mostAllocated"] = "leastAllocated"
    pack_gpus: bool = True
    load_aware: bool = False
    preemption: bool = True
    hold_after_seconds: int = Field(Policy().hold_after, ge=0, le=_YEAR)
    max_hold_seconds: int = Field(Policy().max_hold, ge=0, le=_YEAR)
    rollback_seconds: int = Field(Policy().rollback_after, ge=1, le=_YEAR)
    max_reserved_slots: int = Field(Policy().max_slots, ge=0, le=100_000)
    max_reservation_seconds: int = Field(Policy().max_reservation, ge=0, le=_YEAR)
    max_keep_room_seconds: int = Field(Policy().max_keep_room, ge=0, le=_YEAR)
    lease_namespace: ObjectName = "kube-system"
    lease_name: ObjectName = "bayplan-binder"
    lease_seconds: int = Field(8, ge=2, le=600)
    audit_seconds: int = Field(300, ge=1, le=86_400)
    peers: list[Peer] = Field([], max_length=MAX_PEERS)
    overflow_start_seconds: int = Field(300, ge=1, le=_YEAR)

    @field_validator("peers")
    @classmethod
    def _have_their_own_names(cls, peers: list[Peer]) -> list[Peer]:
        if len({HOME, *(peer.name for peer in peers)}) <= len(peers):
            raise ValueError(f"each needs a name of its own, and {HOME} is this cluster's")
        return peers

    def policy(self) -> Policy:
        return Policy(
            scheduler_names=Policy().scheduler_names.union(self.scheduler_names),
            node_selector=equal_to(self.node_selector),
            pack=self.scoring == "mostAllocated",
            pack_gpus=self.pack_gpus,
            load_aware=self.load_aware,
            preemption=self.preemption,
            hold_after=self.hold_after_seconds,
            max_hold=self.max_hold_seconds,
            rollback_after=self.rollback_seconds,
            max_slots=self.max_reserved_slots,
            max_reservation=self.max_reservation_seconds,
            max_keep_room=self.max_keep_room_seconds,
        )


class _Loader(yaml.BaseLoader):
    """Keeps scalars as typed, so that the label values `1.10` and `no` survive."""

    def fetch_more_tokens(self) -> None:
        """Scanning is quadratic in depth."""
        if self.flow_level + len(self.indents) > _MAX_DEPTH:
            raise yaml.YAMLError(f"it is nested too deeply: over {_MAX_DEPTH} levels")
        super().fetch_more_tokens()

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        for key, count in Counter(str(key.value) for key, _ in node.value).items():
            if count > 1:
                raise yaml.YAMLError(f"the key {key!r} appears {count} times")
        return super().construct_mapping(node, deep)


def parse_config(content: bytes) -> Config:
    if len(content) > MAX_CONFIG_BYTES:
        raise BayplanError(f"it is larger than {MAX_CONFIG_BYTES // 1024} KiB")
    try:
        documents = [document for document in yaml.load_all(content, _Loader) if document]
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise BayplanError(f"{line}{error.problem}") from None
    except yaml.YAMLError as error:
        raise BayplanError(str(error).partition("\n")[0]) from None
    settings, *others = documents or [{}]
    if others or not isinstance(settings, dict):
        raise BayplanError("expected one YAML document of `key: value` lines")
    known = [field.alias for field in Config.model_fields.values()]
    if unknown := [key for key in settings if key not in known]:
        raise BayplanError(f"unknown key {unknown[0]!r}; the keys are {', '.join(map(str, known))}")
    try:
        return Config.model_validate({k: v for k, v in settings.items() if v not in ("", "~", "null")})
    except ValidationError as error:
        first = error.errors()[0]
        raise BayplanError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
