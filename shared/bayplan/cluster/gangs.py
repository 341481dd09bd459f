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
        self._maybe_empty: set[Gang] = set()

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
        if old and not is_same_pod:
            self._maybe_empty.add(self[old.gang])
        for record in () if is_same_pod else (old, member):
            if record and self[record.gang].has_new_wishes:
                self._settle(self[record.gang])

    def change_finished(self, finished: Finished, sign: int) -> None:
        gang = self._gang(finished.gang)
        gang.change_finished(finished, sign)
        self._maybe_empty.add(gang)

    def change_group(self, key: str, group: Group, sign: int) -> None:
        gang = self._gang(group.gang or key)
        if sign > 0:
            gang.groups[key] = group
        else:
            del gang.groups[key]
        if group.gang:
            (self.adopting.add if gang.groups else self.adopting.discard)(gang.key)
            self.version += 1
        self._settle(gang)
        self._maybe_empty.add(gang)

    def tally(self, gang: Gang, topology_key: str) -> Tally:
        """Count the gang's members per domain."""
        if not (tally := gang.tallies.get(topology_key)):
            tally = gang.tallies[topology_key] = Tally(self._nodes, topology_key)
            self._tallied.add(gang)
            for row, members in gang.rows.items():
                tally.add(row, members, held=False)
        return tally

    def forget_empty(self) -> None:
        """Not done at once, so that a trial that takes all members away gets the same gang back."""
        while self._maybe_empty:
            if (gang := self._maybe_empty.pop()).is_empty:
                self._tallied.discard(self.pop(gang.key))

    def drop_tallies(self) -> None:
        while self._tallied:
            self._tallied.pop().tallies.clear()

    def _gang(self, key: str) -> Gang:
        if not (gang := self.get(key)):
            gang = self[key] = Gang(key)
        return gang

    def _settle(self, gang: Gang) -> None:
        before = gang.terms
        gang.settle_terms()
        if gang.terms != before and (before.are_about_nodes or gang.terms.are_about_nodes):
            self.version += 1
