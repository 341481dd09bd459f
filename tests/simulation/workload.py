"""A random cluster of a few nodes, and what its users do.

Nodes only ever gain room and lose restrictions, and limits stay, so no stale fact excuses a bad binding.
"""

import itertools

from tests.simulation.api_model import merged
from tests.simulation.controllers import App
from tests.support.gangs import annotated
from tests.support.groups import controlled_by, group, member
from tests.support.manifests import HOST, ZONE, budget, node, pod, repel, resource, spread
from tests.support.queues import QUEUE, queue
from tests.support.reservations import reservation

_ZONES = 2


class Workload:
    def __init__(self, kernel, dice, api, controllers):
        self._kernel = kernel
        self._dice = dice
        self._api = api
        self._controllers = controllers
        self._numbers = itertools.count()
        self._queues = []

    def set_up(self):
        dice, create = self._dice, self._api.create
        create(resource("v1", "Namespace", "default"))
        for _ in range(dice.randint(_ZONES, 4)):
            self._add_node()
        if dice.chance(0.5):
            self._queues = ["red", "blue"]
            create(queue("org", **dice.maybe(0.4, limit={"cpu": dice.randint(6, 10)})))
            for name in self._queues:
                guarantee = dice.maybe(0.5, guaranteed={"cpu": dice.randint(2, 3)})
                create(
                    queue(
                        name, parent="org", **guarantee, **dice.maybe(0.5, limit={"cpu": dice.randint(3, 6)})
                    )
                )
        for _ in range(2):
            self.deploy(priority=0)

    def act(self):
        actions = {self.deploy: 8, self._delete_pod: 4, self._reserve: 1.5, self._scale: 1, self._grow: 1}
        self._dice.choices(list(actions), list(actions.values()))[0]()

    def deploy(self, priority=None):
        dice = self._dice
        is_gang, kind = dice.chance(0.35), dice.pick("ReplicaSet", "ReplicaSet", "StatefulSet", "Job")
        name = f"{'gang' if is_gang else 'app'}{next(self._numbers)}"
        template = pod(
            name,
            dice.pick(1, 1, 2, 3),
            labels={"app": name}
            | ({QUEUE: dice.choice(self._queues)} if self._queues and dice.chance(0.8) else {}),
            metadata=controlled_by(name, kind),
            priority=dice.pick(0, 10, 10, 20) if priority is None else priority,
            terminationGracePeriodSeconds=dice.pick(1, 1, 2),
            **dice.maybe(0.1, preemptionPolicy="Never"),
            **dice.maybe(0.3, tolerations=[{"key": "dedicated", "operator": "Exists"}]),
        ) | {"status": {"phase": "Pending"}}
        app = App(name, kind, dice.randint(2, 4), template)
        if kind == "Job":
            self._api.create(resource("batch/v1", "Job", name, "default", spec={"backoffLimit": 1000}))
            template["spec"] |= {"restartPolicy": "Never", **dice.maybe(0.4, activeDeadlineSeconds=600)}
        (self._make_gang if is_gang else self._constrain)(app)
        self._controllers.deploy(app)

    def _make_gang(self, app):
        app.gang_size = max(app.replicas - self._dice.pick(0, 0, 1), 2)
        if self._dice.chance(0.5):
            app.template = annotated(app.template, gang_size=app.gang_size)
        else:
            app.template = member("x-k8s", app.name, app.template)
            manifest = group("x-k8s", app.name, app.gang_size)
            self._kernel.after(self._dice.pick(0, 0, 0.3), self._api.create, manifest)
        if self._dice.chance(0.25):
            app.template = annotated(app.template, topology_required=ZONE)

    def _constrain(self, app):
        dice, name = self._dice, app.name
        app.template["spec"] |= dice.pick(
            {},
            {"affinity": repel(dice.pick(HOST, HOST, ZONE), app=name)},
            {"affinity": repel(HOST, app=dice.choice([name, *self._controllers.apps]))},
            {"topologySpreadConstraints": spread(ZONE, app=name)},
            {"nodeSelector": {ZONE: f"z{dice.randrange(_ZONES)}"}} if dice.chance(0.5) else {},
        )
        if app.kind == "Job":
            app.template = annotated(app.template, workload_type="batch")
        elif dice.chance(0.3):
            app.template = annotated(app.template, keep_room="2s")
        if app.kind != "Job" and dice.chance(0.3):
            terms = {"spec": {"maxUnavailable": dice.pick(0, 1, 1, 2)}, "status": {"observedGeneration": 1}}
            self._api.create(merged(budget(name, 0, app=name), terms))

    def _add_node(self):
        dice, number = self._dice, len(self._api.objects["nodes"])
        taints = [{"key": "dedicated", "effect": "NoSchedule"}]
        spec = dice.maybe(0.1, unschedulable=True) | dice.maybe(0.1, taints=taints)
        self._api.create(node(f"n{number}", f"z{number % _ZONES}", cpu=dice.pick(3, 4, 6)) | {"spec": spec})

    def _grow(self):
        cordoned = [each for each in self._api.objects["nodes"].values() if each["spec"].get("unschedulable")]
        if cordoned:
            self._api.patch(cordoned[0], {"spec": {"unschedulable": None}})
        else:
            self._add_node()

    def _delete_pod(self):
        pods = [each for each in self._api.objects["pods"].values() if each["status"]["phase"] != "Succeeded"]
        if pods:
            self._api.delete_pod(self._dice.choice(pods))

    def _scale(self):
        app = self._dice.choice(list(self._controllers.apps.values()))
        app.replicas = self._dice.pick(0, app.replicas + 1 if app.replicas else 0)
        self._controllers.deploy(app)
        for each in list(self._api.objects["pods"].values()):
            if not app.replicas and each["metadata"]["labels"]["app"] == app.name:
                self._api.delete_pod(each)

    def _reserve(self):
        """For an app that is there, or for the next."""
        dice, number = self._dice, next(self._numbers)
        app = dice.pick(f"app{number + 1}", f"gang{number + 1}", dice.choice(list(self._controllers.apps)))
        size, ttl = (dice.randint(1, 2), dice.randint(1, 2)), dice.pick(3, 3600)
        self._api.create(reservation(f"booked{number}", *size, app=app, ttlSeconds=ttl))
