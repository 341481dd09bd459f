"""Errands, interleaved at random with each other, crashes, late writes and what the clusters do."""

import random
from contextlib import suppress
from itertools import count

from bayplan.overflow.errands import Answer, OvertakenError, sweep, tend, write
from bayplan.overflow.job import Job
from bayplan.overflow.verdicts import choose, is_offered
from tests.support.overflow import DELETED, HOME, NOW, PEER, conditions, merged, original

SITES = (HOME, PEER)


class Story:
    """One Job. An object changes only if its version matches, and the protocol asks no more of a server."""

    def __init__(self, seed):
        self.random, self.now, self._versions = random.Random(seed), NOW, count(2)
        self.objects = {("original", "train"): original().fields}
        self.pods = {}  # By the UID of their copy: unbound or bound.
        self.ran = set()
        self.flights = []  # Each is a site, an errand or None if its worker died, and the next request.
        self.is_tampered = False

    @property
    def job(self):
        return (fields := self.objects.get(("original", "train"))) and Job(fields)

    def copies(self):
        return [(key, Job(fields)) for key, fields in self.objects.items() if key[0] != "original"]

    def edit(self, key, patch):
        fields = merged(self.objects[key], patch)
        fields["metadata"] = fields["metadata"] | {"resourceVersion": str(next(self._versions))}
        fields["metadata"]["generation"] += fields["spec"] != self.objects[key]["spec"]
        self.objects[key] = fields
        if (job := Job(fields)).is_deleted and not job.finalizers and job.uid not in self.pods:
            del self.objects[key]
        return fields

    def answer(self, site, request):
        action, _, name, body = request
        key = (site.name if action.endswith("copy") else "original", name)
        if action == "announce":
            return Answer(201, {})
        if action == "look at pods":
            node = "" if self.pods.get(name) == "unbound" else "node"
            return Answer(200, {"items": [{"spec": {"nodeName": node}}] * (name in self.pods)})
        if action == "create copy":
            if key in self.objects:
                return Answer(409, {})
            self.objects[key] = merged(
                body, {"metadata": {"uid": f"copy-{next(self._versions)}", "generation": 1}}
            )
            return Answer(201, self.edit(key, {}))
        if key not in self.objects:
            return Answer(404, {"details": {"name": name}})
        metadata = self.objects[key]["metadata"]
        if action.startswith("get"):
            return Answer(200, self.objects[key])
        if action == "delete copy":
            is_it = body["preconditions"]["uid"] == metadata["uid"]
            return Answer(200, self.edit(key, {"metadata": DELETED})) if is_it else Answer(409, {})
        is_current = body["metadata"].get("resourceVersion") in (None, metadata["resourceVersion"])
        return Answer(200, self.edit(key, body)) if is_current else Answer(409, {})

    def begin(self):
        site = self.random.choice(SITES)
        errands = [tend("default", "train", site, lambda: self.now)]
        errands += [sweep(copy, site) for key, copy in self.copies() if key[0] == site.name]
        if self.job and is_offered(self.job, HOME.name):
            errands.append(write(self.job, choose(self.job, site, self.now)))
        errand = self.random.choice(errands)
        self.flights.append((site, errand, next(errand)))

    def land(self):
        """Mostly the latest, so that some requests are very late."""
        if self.flights:
            index = self.random.randrange(len(self.flights)) if self.random.random() < 0.2 else -1
            site, errand, request = self.flights.pop(index)
            answer = self.answer(site, request)
            with suppress(StopIteration, OvertakenError):
                if errand:
                    self.flights.append((site, errand, errand.send(answer)))

    def stall(self):
        if self.flights:
            site, errand, request = self.flights.pop()
            self.flights.insert(0, (site, self.random.choice([errand, None]), request))

    def control(self):
        """One move of each Job controller. It may show a suspension before the pods are gone."""
        for key, copy in self.copies():
            pods, is_stopped = self.pods.get(copy.uid), copy.is_suspended or copy.is_deleted
            if not (copy.is_finished or copy.is_deleted) and copy.is_suspended != copy.shows("Suspended"):
                self.edit(key, {"status": {"conditions": conditions(*["Suspended"] * copy.is_suspended)}})
            elif pods and is_stopped:
                del self.pods[copy.uid]
                self.edit(key, {"status": {"failed": 1}} if pods == "bound" else {})
            elif not (pods or is_stopped or copy.is_finished):
                self.pods[copy.uid] = "unbound"

    def bind(self):
        self.pods = dict.fromkeys(self.pods, "bound")
        self.ran.update(self.pods)

    def finish(self):
        for key, copy in self.copies():
            if self.pods.get(copy.uid) == "bound":
                del self.pods[copy.uid]
                self.edit(key, {"status": {"succeeded": 1, "conditions": conditions("Complete")}})

    def wait(self):
        self.now += 400

    def suspend(self, value=None):
        if self.job:
            self.edit(
                ("original", "train"),
                {"spec": {"suspend": not self.job.is_suspended if value is None else value}},
            )

    def delete(self):
        if self.job:
            self.edit(("original", "train"), {"metadata": DELETED})

    def tamper(self):
        for key, _ in self.copies():
            self.is_tampered = True
            self.edit(key, {"metadata": DELETED})

    def check(self):
        assert len(self.ran) <= 1
        ticket = self.job.ticket if self.job else None
        for _, copy in self.copies():
            if not (copy.is_deleted or (copy.is_suspended and copy.uid not in self.pods)):
                assert ticket
                assert (ticket.copy, ticket.phase != "dropping") == (copy.uid, True)

    def settle(self, is_done):
        for _ in range(500):
            for move in (self.control, self.bind, self.finish):
                move()
            while self.flights:
                self.land()
            if is_done():
                return
            self.begin()
        raise AssertionError("it never comes to rest")


def tell(story):
    """Each story has its own mix of moves, as one mix would make some races too rare."""
    weights = {story.begin: 15, story.land: 50, story.stall: 8, story.control: 12, story.wait: 5}
    weights |= {story.bind: 1, story.finish: 1, story.suspend: 1, story.delete: 0.1, story.tamper: 0.2}
    mix = [weight * story.random.uniform(0.1, 1) for weight in weights.values()]
    for move in story.random.choices(list(weights), mix, k=300):
        move()
        story.check()
    story.suspend(False)
    story.settle(lambda: not story.job or story.job.is_finished)
    story.check()
    if job := story.job:
        assert story.ran == {job.ticket.copy} if job.shows("Complete") else story.is_tampered
    story.delete()
    story.settle(lambda: not story.objects)
    assert not story.pods
    return job and (job.shows("Complete"), job.ticket.attempt > 1)


def test_a_job_runs_on_one_cluster_and_leaves_nothing():
    endings = set()
    for seed in range(1000):
        try:
            endings.add(tell(Story(seed)))
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise
    assert len(endings) == 5  # Deleted; or complete or lost, at the first attempt or a later one.
