"""What a pod's annotations ask of a machine, and the one that names its NUMA nodes."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import msgspec

from bayplan.model.machines import MAX_NUMA_NODES, NumaBinding, Shares
from bayplan.model.queues import shown_amount

QOS_LEVEL = "katalyst.kubewharf.io/qos_level"
MEMORY_ENHANCEMENT = "katalyst.kubewharf.io/memory_enhancement"
CPU_ENHANCEMENT = "katalyst.kubewharf.io/cpu_enhancement"
ALIGNED_RESOURCES = "godel.bytedance.com/aligned-resources"
LAUNCHER = "godel.bytedance.com/pod-launcher"
MICRO_TOPOLOGY = "godel.bytedance.com/micro-topology"
MAX_ANNOTATION = 4096

_KEYS = (QOS_LEVEL, MEMORY_ENHANCEMENT, CPU_ENHANCEMENT, ALIGNED_RESOURCES, LAUNCHER)
# Further constraints that the agent enforces, each with the value that asks for nothing.
_NOT_EVALUATED = {
    "numa_share": "true",
    "distribute_evenly_across_numa": "false",
    "full_pcpus_pairing": "false",
    "katalyst.kubewharf.io/numa_number": "",
    "katalyst.kubewharf.io/numa_ids": "",
}
_SHARE = re.compile(r"(\d{1,4}):[^:=]+=[^:]+", re.ASCII)


class Needs(NamedTuple):
    numa: NumaBinding | None = None
    node_manager: bool = False
    unsupported: str = ""


def needs_of(annotations: Mapping[str, str]) -> Needs | None:
    if MEMORY_ENHANCEMENT not in annotations and LAUNCHER not in annotations:
        return None
    return _needs(tuple((key, annotations[key][: MAX_ANNOTATION + 1]) for key in _KEYS if key in annotations))


@lru_cache(maxsize=256)
def _needs(pairs: tuple[tuple[str, str], ...]) -> Needs:
    marks = dict(pairs)
    launcher = marks.get(LAUNCHER, "kubelet")
    unsupported = "" if launcher in ("kubelet", "node-manager") else f"{LAUNCHER}: {launcher[:40]!r}"
    return Needs(_binding(marks), launcher == "node-manager", unsupported)


def _binding(marks: dict[str, str]) -> NumaBinding | None:
    if (level := marks.get(QOS_LEVEL)) == "reclaimed_cores":
        return None
    is_dedicated, memory = level == "dedicated_cores", _enhancement(marks, MEMORY_ENHANCEMENT)
    if memory is None:  # Dedicated cores might be bound, so assume the most.
        return (
            NumaBinding(exclusive=True, unsupported=_malformed(MEMORY_ENHANCEMENT)) if is_dedicated else None
        )
    if memory.get("numa_binding") != "true":
        return None
    if not is_dedicated:
        return NumaBinding(unsupported=f"numa_binding without {QOS_LEVEL}: dedicated_cores")
    aligned = marks.get(ALIGNED_RESOURCES, "nvidia.com/gpu")
    names = tuple(sorted({name.strip() for name in aligned.split(",")} - {""}))
    exclusive = memory.get("numa_exclusive", "true") == "true"
    if len(aligned) > MAX_ANNOTATION:
        return NumaBinding(
            exclusive, unsupported=f"{ALIGNED_RESOURCES}: it is over {MAX_ANNOTATION} characters"
        )
    return NumaBinding(exclusive, names, _unevaluated(marks))


def _unevaluated(marks: dict[str, str]) -> str:
    if (cpu := _enhancement(marks, CPU_ENHANCEMENT)) is None:
        return _malformed(CPU_ENHANCEMENT)
    asked = (key for key, neutral in _NOT_EVALUATED.items() if cpu.get(key, neutral) != neutral)
    return next((f"{key} in {CPU_ENHANCEMENT}" for key in asked), "")


def _enhancement(marks: dict[str, str], key: str) -> dict[str, str] | None:
    text = marks.get(key) or "{}"
    try:
        return msgspec.json.decode(text, type=dict[str, str]) if len(text) <= MAX_ANNOTATION else None
    except ValueError:
        return None


def _malformed(key: str) -> str:
    return f"{key}: it must be a JSON object of strings, of at most {MAX_ANNOTATION} characters"


def micro_topology(shares: Shares) -> str:
    """Write shares as `0:cpu=4,memory=8Gi;1:cpu=4`."""
    return ";".join(
        f"{numa_id}:" + ",".join(f"{name}={shown_amount(name, amount)}" for name, amount in amounts.items())
        for numa_id, amounts in shares
    )


def numa_ids(annotations: Mapping[str, str]) -> tuple[int, ...]:
    """Return the NUMA nodes that a bound pod's annotation names, or none if it cannot be read."""
    text = annotations.get(MICRO_TOPOLOGY, "")
    matches = [_SHARE.fullmatch(part) for part in text.split(";")] if len(text) <= MAX_ANNOTATION else []
    ids = {int(match[1]) for match in matches if match}
    return tuple(sorted(ids)) if len(ids) == len(matches) <= MAX_NUMA_NODES else ()
