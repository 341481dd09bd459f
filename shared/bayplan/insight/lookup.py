"""Explanations by name, with what the history adds."""

from collections.abc import Iterable

from bayplan.cluster.state import Cluster
from bayplan.insight.answers import Explanation, listed
from bayplan.insight.explain import IsLate, explain_gang, explain_pod
from bayplan.model.errors import BayplanError
from bayplan.model.groups import gang_name
from bayplan.model.reports import Outcome

_POD_KINDS, _GANG_KINDS = ("pod", "pods", "po"), ("gang", "group", "podgroup", "pg")


def parse_subject(text: str, namespace: str = "default") -> tuple[str, str]:
    """Read `[pod/|gang/][NAMESPACE/]NAME`. Return "pod", "gang" or "", and `namespace/name`."""
    parts = text.strip().split("/")
    kind = "pod" if parts[0].lower() in _POD_KINDS else "gang" if parts[0].lower() in _GANG_KINDS else ""
    if not all(parts):
        raise BayplanError(f"write NAMESPACE/POD or NAMESPACE/GROUP, not {text!r}")
    if kind and len(parts) > 2:
        return kind, "/".join(parts[1:])
    return "", "/".join(parts) if len(parts) > 1 else f"{namespace}/{parts[0]}"


def explain_named(
    cluster: Cluster, kind: str, name: str, history: Iterable[Outcome], now: float, is_late: IsLate
) -> Explanation:
    """A pod comes before a gang of the same name. `history` is that of pods of this name."""
    namespace, _, short = name.partition("/")
    outcomes = [] if kind == "gang" else sorted(history, key=lambda outcome: outcome.time)
    uids = [uid for uid, pod in cluster.pods.items() if pod.name == short and pod.namespace == namespace]
    # A gang with no object is named after its controller, with or without the kind.
    gangs = [
        gang
        for key, gang in sorted(cluster.gangs.items())
        if gang.name == name
        or (key.split("/")[1], key.split("/")[-1]) == (namespace, short)
        or name in map(gang_name, gang.groups)
    ]
    if uids and kind != "gang":
        answer = explain_pod(cluster, max(uids, key=lambda uid: cluster.pods[uid].created), now, is_late)
    elif gangs and kind != "pod":
        return explain_gang(cluster, max(gangs, key=lambda gang: gang.live), now, is_late)
    elif outcomes:
        answer = Explanation(f"pod {name}", "gone", "It has ended or was deleted.", node=outcomes[-1].node)
    else:
        alike = sorted(pod.full_name for pod in cluster.unbound.values() if pod.name.startswith(short))
        hint = f"; did you mean {listed(alike)}?" if alike else ""
        raise BayplanError(f"there is no {kind or 'unfinished pod or gang'} {name}{hint}")
    answer.history = outcomes
    return answer
