"""Another copy of some workloads' records, under names that no real object can have."""

from msgspec.structs import replace

from bayplan.model.changes import Changes
from bayplan.model.facts import ClaimReference, Pod


def renamed(made: Changes, suffix: str, later: int) -> Changes:
    """Every key and name ends in that of its object, so one suffix renames them all consistently."""

    def mark(name: str) -> str:
        return name and name + suffix

    def references(pod: Pod, field: str, table: str) -> tuple[ClaimReference, ...]:
        return tuple(
            ClaimReference(mark(each.name), mark(each.made_for))
            if f"{pod.namespace}/{each.name}" in made.table(table)
            else each
            for each in getattr(pod, field)
        )

    copy = Changes(shapes=dict(made.shapes))
    for table in ("replica_sets", "stateful_sets", "replication_controllers", "group_statuses"):
        copy.table(table).update({mark(key): record for key, record in made.table(table).items()})
    for table in ("volume_claims", "device_claims"):
        for key, claim in made.table(table).items():
            copy.table(table)[mark(key)] = replace(
                claim, uid=mark(claim.uid), owner_uid=mark(claim.owner_uid)
            )
    for key, group in made.table("groups").items():
        copy.groups[mark(key)] = replace(group, gang=mark(group.gang), created=group.created + later)
    for uid, pod in made.table("pods").items():
        copy.pods[mark(uid)] = replace(
            pod,
            name=mark(pod.name),
            owner=mark(pod.owner),
            gang=mark(pod.gang),
            created=pod.created + later,
            volumes=pod.volumes and references(pod, "volumes", "volume_claims"),
            device_claims=pod.device_claims and references(pod, "device_claims", "device_claims"),
        )
    return copy
