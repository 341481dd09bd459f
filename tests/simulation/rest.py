"""The promises that hold once the faults have stopped and the cluster has come to rest."""

from collections import Counter, defaultdict

from tests.simulation import manifest_facts as read
from tests.simulation.seating import Seating


def unrest(objects, excused_gangs):
    """Yield what is still wrong, or still under way."""
    pods, seating, slots = list(objects["pods"].values()), Seating(objects), Counter()
    for reservation in objects["reservations"].values():
        status = reservation.get("status", {})
        if not status or ("replaces" in reservation["spec"] and status["phase"] in ("Pending", "Reserved")):
            yield f"reservation never settles: {read.name(reservation)}"
        for node, count in status.get("nodes", {}).items():
            slots[node] += count * int(reservation["spec"]["requests"]["cpu"])
    free = {name: seating.free(node) - slots[name] for name, node in seating.nodes.items()}
    yield from (f"overbooked: {name}" for name, left in free.items() if left < 0)
    gangs = defaultdict(list)
    for pod in pods:
        gangs[read.gang(pod)].append(pod)
        should_end = pod["spec"].get("restartPolicy") == "Never" and read.gang(pod) not in excused_gangs
        if read.is_leaving(pod) or (should_end and pod in seating.pods):
            yield f"never ends: {read.name(pod)}"
        if read.nominated(pod):
            yield f"nominated for ever: {read.name(pod)}"
        if not read.node_name(pod) and not read.condition(pod, "PodScheduled").get("message"):
            yield f"waits without a reason: {read.name(pod)}"
    for pod in gangs.pop(None, ()):
        if not read.node_name(pod) and _room(seating, free, pod, []):
            yield f"waits though it fits: {read.name(pod)}"
    for gang, members in gangs.items():
        bound, waiting = list(filter(read.node_name, members)), [p for p in members if not read.node_name(p)]
        missing = read.gang_size(objects, members[0]) - len(bound)
        if missing > 0 and not all(map(read.has_ended, bound)) and gang not in excused_gangs:
            yield f"partly bound: {gang}"
        if waiting and min(_room(seating, free, waiting[0], bound), len(waiting)) >= max(missing, 1):
            yield f"waits though it fits: {gang}"


def _room(seating, free, pod, fellows):
    """Return how many such pods fit. The members of a gang are alike, and neither spread nor repel."""
    key, room = read.annotation(pod, "topology-required"), Counter()
    domains = {seating.domain(each, key) for each in fellows if not read.has_ended(each)}
    for name, node in seating.nodes.items():
        is_allowed = not seating.objection(pod, node) and _keeps_spread(seating, pod, node)
        if is_allowed and domains <= {read.label(node, key)}:
            room[read.label(node, key)] += max(free[name], 0) // read.cpu(pod)
    return min(max(room.values(), default=0), seating.quota_left(pod) / read.cpu(pod) + 1e-9) // 1


def _keeps_spread(seating, pod, node):
    for term in pod["spec"].get("topologySpreadConstraints", ()):
        counts = seating.spread_counts(term, seating.pods)
        if counts[read.label(node, term["topologyKey"])] + 1 - min(counts.values()) > term["maxSkew"]:
            return False
    return True
