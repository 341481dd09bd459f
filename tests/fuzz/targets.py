"""Each parser, the errors that it may raise, and valid inputs to start from."""

import asyncio
import json
import random
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest.mock import Mock

import yaml

from bayplan.cluster.state import Cluster
from bayplan.kube import connections
from bayplan.kube.client import Reply
from bayplan.kube.durations import parse_duration_or_seconds
from bayplan.kube.kinds import KINDS, PODS
from bayplan.kube.machines import marks
from bayplan.kube.manifests.listing import read_listing
from bayplan.kube.manifests.submission import read_submission
from bayplan.kube.membership import membership_of
from bayplan.kube.objects import Metadata
from bayplan.model.changes import Changes
from bayplan.model.config import parse_config
from bayplan.model.devices import Device
from bayplan.model.dumps import read_dump
from bayplan.model.errors import BayplanError
from bayplan.model.quantity import MAX_AMOUNT, parse_amount
from bayplan.model.selectors import Requirement, SelectorIndex, selects
from bayplan.rules.device_cel import DeviceSelector, SelectorError
from tests.cluster.random_objects import NAMESPACES, random_object, random_pod
from tests.rules.test_device_cel import CASES as EXPRESSIONS
from tests.support import groups, machines
from tests.support import manifests as make
from tests.support.gangs import annotated
from tests.support.queues import queue
from tests.support.reservations import movement, reservation
from tests.support.world import NOW, World, through_json

ROOT = Path(__file__).parents[2]
DIALECTS = ("x-k8s", "volcano", "godel", "tencent", "framework", "mcad")
WISHES = {"gang-size": "1", "gang-name": "g", "topology-preferred": f"{make.HOST},a", "head-start": "1m"}


class Target(NamedTuple):
    parse: object
    errors: tuple
    samples: object  # A function, since some take time to make.

    def run(self, data):
        with suppress(*self.errors):
            self.parse(data)


def _text(data):
    return data.decode(errors="replace")


def _lines(*texts):
    return lambda: [text.encode() for text in texts]


def _encoded(objects):
    return [json.dumps(each).encode() for each in objects]


def _quantity(data):
    assert parse_amount(_text(data)) <= MAX_AMOUNT


def _duration(data):
    assert 0 <= (parse_duration_or_seconds(_text(data)) or 0) < 2**31


def _selector(data):
    labels, key, operator, *values = [*_text(data).split(" "), "", ""][: max(data.count(b" ") + 1, 3)]
    selector, index = (Requirement(key, operator, tuple(values)),), SelectorIndex()
    index.add("default", selector, "it")
    is_selected = selects(selector, labels)
    assert is_selected or not list(index.matching("default", labels))


def _annotations(keys, read):
    return lambda data: read(dict(zip(keys, _text(data).split("|"), strict=False)))


def _wishes(annotations):
    membership_of(Metadata(annotations={f"bayplan.dev/{key}": text for key, text in annotations.items()}))


def _katalyst(annotations):
    marks.needs_of(annotations)
    marks.numa_ids(annotations)


def _cel(data):
    DeviceSelector(_text(data)).matches("gpu.example.com", Device("d", {"gpu.example.com/model": "A100"}))


@cache
def _tenants_objects():
    rng, owner = random.Random(0), groups.controlled_by("j")
    status = {"phase": "Running", "startTime": "2027-01-01T00:00:00Z"}
    leaving = {"deletionTimestamp": "2027-01-01T00:00:00Z", "deletionGracePeriodSeconds": 30}
    return [
        *(random_pod(rng) for _ in range(30)),
        annotated(
            make.pod("p", activeDeadlineSeconds=5, terminationGracePeriodSeconds=5, priority=5), **WISHES
        ),
        make.pod("p", nodeName="a", metadata=leaving | owner) | {"status": status},
        make.pod("p", metadata=owner) | {"status": status | {"phase": "Succeeded"}},
        machines.whole("p", on="0:cpu=1"),
        *(groups.group(dialect, "g", 1, metadata=owner) for dialect in DIALECTS),
        groups.group("x-k8s", "g", 1, minResources={"cpu": "3"}, scheduleTimeoutSeconds=5),
        groups.group("volcano", "g", 1, minResources={"cpu": "3"}, minTaskMember={"a": 1}),
        reservation("r", ttlSeconds=60, nodeSelector={"a": "b"}, tolerations=[{"operator": "Exists"}]),
        reservation("r", 2) | {"status": {"phase": "Reserved", "nodes": {"a": 1}, "used": 1, "priority": 0}},
        *(each for each in (random_object(rng) for _ in range(60)) if "namespace" in each["metadata"]),
    ]


@cache
def _objects():
    rng, rich = random.Random(1), yaml.safe_load_all((ROOT / "tests/manifests/rich.yaml").read_text())
    return [
        *_tenants_objects(),
        *(random_object(rng) for _ in range(60)),
        *rich,
        *machines.machine("a", reported={"p": {0: {"cpu": 1}}}, load=(1, 1, NOW)),
        machines.nm_node("a"),
        queue("q", weight=2, limit={"cpu": "1"}, namespaces=["a"], maxHeadStart="1h"),
        movement("m", ("default", "p", "a")),
    ]


def _reduce(data):
    """Whatever any reducer makes of it must survive the trip through Redis."""
    for kind in KINDS:
        try:
            key, records = kind.reducer(data)
        except ValueError, RecursionError:  # Deeper than the API server accepts.
            continue
        tables = {name: {key: record} for name, record in zip(kind.tables, records, strict=True)}
        tables.pop("loads", None)  # The ledger converts these.
        through_json(Changes(**tables))


def _schedule(data):
    """A tenant's object must not keep another namespace's pod waiting, nor crash anything."""
    try:
        found = json.loads(data)
        kind = next(
            each
            for each in _tenants_objects()
            if each["apiVersion"] == found["apiVersion"] and each["kind"] == found["kind"]
        )
        found["metadata"] |= {"name": kind["metadata"]["name"], "namespace": "default", "uid": "it"}
        PODS.key(json.dumps(found, ensure_ascii=False, allow_nan=False).encode())
    except ValueError, TypeError, KeyError, StopIteration, RecursionError:
        return
    members = [groups.member(each, "g", make.pod(f"in-{each}", 3)) for each in DIALECTS[:2]]
    world = World(*NAMESPACES, make.node("a", "z0"), make.pod("low", 2, nodeName="a"), *members, found)
    world.settle().advance(1).advance(400).bind_assumed().settle()


def _response(data):
    async def receive():
        connection = connections._Connection()
        connection.connection_made(Mock())
        exchange = asyncio.create_task(connection.exchange(b"", 60))
        await asyncio.sleep(0)
        for chunk in (data[: len(data) // 2], data[len(data) // 2 :]):
            connection.data_received(chunk)
        connection.connection_lost(None)
        reply = Reply(*await exchange)
        assert len(reply.message) <= 1000
        assert reply.retry_after <= 60

    asyncio.run(receive())


def _files():
    paths = [ROOT / "tests/manifests/rich.yaml", *sorted((ROOT / "examples").glob("*.yaml"))]
    documents = [text for path in paths for text in path.read_bytes().split(b"\n---\n")]
    return documents + _encoded(map(yaml.safe_load, documents)) + _encoded(_objects())


@cache
def _cluster():
    return World(*NAMESPACES, make.node("a")).cluster


_KATALYST_KEYS = (marks.MICRO_TOPOLOGY, *marks._KEYS)
TARGETS = {
    "quantity": Target(_quantity, (ValueError,), _lines("1.5Gi", "100m", "+.5e-3", "12E")),
    "duration": Target(_duration, (), _lines("1h30m", "0", "2.5", "1.s3µs")),
    "selector": Target(_selector, (), _lines("a=1,b=2 a In 1", "a=-07 a Gt 08", "a=1 b NotIn 1 2")),
    "wishes": Target(
        _annotations([*WISHES, "node-class", "topology-required", "workload-type"], _wishes),
        (),
        _lines("|".join([*WISHES.values(), "a100", "example.com/rack", "batch"])),
    ),
    "katalyst": Target(
        _annotations(_KATALYST_KEYS, _katalyst),
        (),
        _lines('0:cpu=4;1:cpu=4|dedicated_cores|{"numa_binding": "true"}|{"numa_share": "true"}|a,b|kubelet'),
    ),
    "cel": Target(_cel, (SelectorError,), _lines(*(expression for expression, _ in EXPRESSIONS.values()))),
    "reducers": Target(_reduce, (), lambda: _encoded(_objects())),
    "scheduling": Target(_schedule, (), lambda: _encoded(_tenants_objects())),
    "config": Target(
        lambda data: parse_config(data).policy(),
        (BayplanError,),
        _lines(
            "schedulerNames: [a]\nnodeSelector:\n  a: b\npackGpus: no\n",
            '{"leaseSeconds": 8, "scoring": "mostAllocated"}',
        ),
    ),
    "dump": Target(
        lambda data: read_dump("f", data),
        (BayplanError,),
        lambda: [(ROOT / "tests/cli/dumps/1.json").read_bytes()],
    ),
    "listing": Target(lambda data: Cluster().apply(read_listing("f", data).changes), (BayplanError,), _files),
    "submission": Target(
        lambda data: read_submission([("f", data)], _cluster(), "default", NOW), (BayplanError,), _files
    ),
    "response": Target(
        _response,
        (OSError,),
        _lines(
            'HTTP/1.1 429 Busy\r\nRetry-After: 3\r\nContent-Length: 16\r\n\r\n{"message": "a"}',
            "HTTP/1.1 100 Continue\r\n\r\n"
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n[]\r\n0\r\n\r\n",
        ),
    ),
}
