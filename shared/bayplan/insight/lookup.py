"""Explanations by name, with what the history adds."""

from collections.abc import Iterable

from bayplan.cluster.gang import Gang
from bayplan.cluster.state import Cluster
from bayplan.insight.answers import Explanation, State
from bayplan.insight.explain import IsLate, explain_gang, explain_pod
from bayplan.insight.reservation_views import ReservationView, view_reservation
from bayplan.model.errors import BayplanError
from bayplan.model.groups import gang_name
from bayplan.model.reports import Outcome
from bayplan.model.reservations import FINAL, PREFIX
from bayplan.model.wording import listed

_KINDS = {
    **dict.fromkeys(("pod", "pods", "po"), "pod"),
    **dict.fromkeys(("gang", "group", "podgroup", "pg"), "gang"),
    **dict.fromkeys(("reservation", "bpr"), "reservation"),
}


def parse_subject(text: str, namespace: str = "default") -> tuple[str, str]:
    """Read `[KIND/][NAMESPACE/]NAME`. Return the kind or "", and `namespace/name`."""
    parts = text.strip().split("/")
    kind = _KINDS.get(parts[0].lower(), "")
    if not all(parts):
        raise BayplanError(f"write NAMESPACE/POD or NAMESPACE/GROUP, not {text!r}")
    # Before a bare name the other spellings, such as `pg`, are more likely a namespace.
    if kind and len(parts) > (1 if parts[0] == kind else 2):
        del parts[0]
    else:
        kind = ""
    return kind, "/".join(parts) if len(parts) > 1 else f"{namespace}/{parts[0]}"


def explain_named(
    cluster: Cluster, kind: str, name: str, history: Iterable[Outcome], now: float, is_late: IsLate
) -> Explanation:
    """A pod comes before a gang of the same name. `history` is that of pods of this name."""
    short = name.partition("/")[2]
    outcomes = sorted(history, key=lambda outcome: outcome.time) if kind in ("", "pod") else []
    uid, gang = _find(cluster, kind, name)
    if uid:
        answer = explain_pod(cluster, uid, now, is_late)
    elif gang:
        return explain_gang(cluster, gang, now, is_late)
    elif kind in ("", "reservation") and (view := view_reservation(cluster, PREFIX + name)):
        return _explain_reservation(view)
    elif outcomes:
        answer = Explanation(f"pod {name}", "gone", "It has ended or was deleted.", node=outcomes[-1].node)
    else:
        alike = sorted(pod.full_name for pod in cluster.unbound.values() if pod.name.startswith(short))
        hint = f"; did you mean {listed(alike)}?" if alike else ""
        raise BayplanError(f"there is no {kind or 'unfinished pod or gang'} {name}{hint}")
    answer.history = outcomes
    return answer


def waiting_pods_named(cluster: Cluster, kind: str, name: str) -> list[str]:
    uid, gang = _find(cluster, kind, name)
    if not (uids := list(filter(cluster.unplaced, [uid] if uid else gang.waiting if gang else ()))):
        raise BayplanError(f"no pod or gang {name} waits for Bayplan")
    return uids


def _find(cluster: Cluster, kind: str, name: str) -> tuple[str, Gang | None]:
    namespace, _, short = name.partition("/")
    pods = cluster.pods if kind in ("", "pod") else {}
    uids = [uid for uid, pod in pods.items() if pod.name == short and pod.namespace == namespace]
    # A gang with no object is named after its controller, with or without the kind.
    gangs = [
        gang
        for key, gang in (sorted(cluster.gangs.items()) if kind in ("", "gang") else ())
        if (key.split("/")[1], key.split("/")[-1]) == (namespace, short)
        or name in map(gang_name, (key, *gang.groups))
    ]
    youngest = max(uids, key=lambda uid: pods[uid].created, default="")
    return youngest, max(gangs, key=lambda gang: gang.live, default=None)


def _explain_reservation(view: ReservationView) -> Explanation:
    held = listed([f"{slots} on {node}" for node, slots in view.nodes.items()], 8) or "none"
    successor = f" It is for the successor of {view.replaces}." if view.replaces else ""
    summary = f"{view.used} of its {view.count} slots have been used. It holds {held}.{successor}"
    state: State = "held" if view.phase == "Reserved" else "gone" if view.phase in FINAL else "waiting"
    return Explanation(f"reservation {view.name}", state, summary, reason=view.phase, message=view.message)
