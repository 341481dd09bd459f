"""Ways to break one rule of the table of races each, to show that the simulation notices."""

from msgspec.structs import replace

from bayplan.binder.evictor import Evictor
from bayplan.binder.journal import Journal
from bayplan.ingester.ledger import Ledger
from bayplan.kube import writes
from bayplan.model.changes import CURRENT
from bayplan.model.facts import Sync
from bayplan.planning.parking import Parking


def plan_before_sync(patch):
    take_batch = Ledger.take_batch

    def take_as_synced(ledger):
        if ledger.batch.nodes:
            ledger.batch.sync.setdefault(CURRENT, Sync(0))
        return take_batch(ledger)

    patch.setattr(Ledger, "take_batch", take_as_synced)


def release_a_bind_in_doubt(patch):
    patch.setattr(writes, "leaves_pod_unbound", lambda reply: True)


def forget_binds_in_a_flush(patch):
    move_to = Journal.move_to
    patch.setattr(
        Journal, "move_to", lambda journal, cluster, **_: move_to(journal, cluster, keep_its_decisions=True)
    )


def evict_without_nominating(patch):
    async def nothing(evictor, uid):
        pass

    patch.setattr(Evictor, "_nominate", nothing)


def lose_wake_ups(patch):
    patch.setattr(Parking, "wake_cured", lambda *_: None)


def patch_any_version(patch):
    show_wait = writes.show_wait

    def unversioned(client, uid, pod, *rest):
        return show_wait(client, uid, replace(pod, version=""), *rest)

    patch.setattr(writes, "show_wait", unversioned)
