"""Every gang, kept current as its members, its finished pods and its group object change."""

from bayplan.cluster.gang import Gang, Member
from bayplan.cluster.neighbours import Tally
from bayplan.cluster.nodes import NodeTable
from bayplan.model.facts import Pod
from bayplan.model.groups import BY_OWNER, Finished, Group, gang_key


class Gangs(dict[str, Gang]):
    def __init__(self, nodes: NodeTable) -> None:
        self.members: dict[str, Member] = {}
        self.adopting: set[str] = set()  # The gangs whose group takes a controller's pods unasked.
        self.version = 0  # Changes with what any gang asks of nodes.
        self._nodes = nodes
        self._tallied: set[Gang] = set()

    def key_of(self, pod: Pod) -> str:
        if pod.gang or not self.adopting:
            return pod.gang
        key = gang_key(BY_OWNER, pod.namespace, pod.owner)
        return key if key in self.adopting else ""

    def of(self, pod: Pod) -> Gang | None:
        return self.get(self.key_of(pod))

    def put_member(self, uid: str, member: Member | None) -> None:
        old = self.members.pop(uid, None)
        if member:
            self.members[uid] = member
        is_same_pod = old and member and old.pod is member.pod and old.gang == member.gang
        for record, sign in ((old, -1), (member, 1)):
            if record:
                gang = self._gang(record.gang)
                gang.change_standing(uid, record, sign)
                if not is_same_pod:
                    gang.change_pod(record, sign)
        if not (old and member and (old.gang, old.wishes) == (member.gang, member.wishes)):
            for key, wishes in {(each.gang, each.wishes) for each in (old, member) if each}:
                self._settle(key, terms_too=wishes is not None)

    def change_finished(self, finished: Finished, sign: int) -> None:
        self._gang(finished.gang).change_finished(finished, sign)
        self._settle(finished.gang, terms_too=False)

    def change_group(self, key: str, group: Group, sign: int) -> None:
        gang = self._gang(group.gang or key)
        if sign > 0:
            gang.groups[key] = group
        else:
            del gang.groups[key]
        if group.gang:
            (self.adopting.add if gang.groups else self.adopting.discard)(gang.key)
            self.version += 1
        self._settle(gang.key, terms_too=True)

    def tally(self, gang: Gang, topology_key: str) -> Tally:
        """Count the gang's members per domain."""
        if not (tally := gang.tallies.get(topology_key)):
            tally = gang.tallies[topology_key] = Tally(self._nodes, topology_key)
            self._tallied.add(gang)
            for row, members in gang.rows.items():
                tally.add(row, members, held=False)
        return tally

    def drop_tallies(self) -> None:
        while self._tallied:
            self._tallied.pop().tallies.clear()

    def _gang(self, key: str) -> Gang:
        if not (gang := self.get(key)):
            gang = self[key] = Gang(key)
        return gang

    def _settle(self, key: str, *, terms_too: bool) -> None:
        gang = self._gang(key)
        before = gang.terms
        if terms_too:
            gang.settle_terms()
        if gang.is_empty:
            self._tallied.discard(self.pop(key))
        if (gang.terms != before or gang.is_empty) and (before.are_about_nodes or gang.terms.are_about_nodes):
            self.version += 1
