"""Random small clusters on which much of the work has to wait, for every kind of cause."""

from tests.support.gangs import GPU, annotated
from tests.support.manifests import HOST, ZONE, attract, container, node, pod, repel, spread
from tests.support.queues import in_queue, queue


def random_nodes(rng):
    def machine(index):
        taints = [{"key": "dedicated", "value": "x", "effect": "NoSchedule"}] * (rng.random() < 0.2)
        return node(
            f"n{index}",
            zone=f"z{rng.randrange(2)}",
            labels={"disk": rng.choice(["ssd", "hdd"])},
            cpu=rng.choice([4, 8]),
            memory="16Gi",
            extended={GPU: 4} if rng.random() < 0.4 else {},
            taints=taints,
            unschedulable=rng.random() < 0.1,
        )

    return [machine(index) for index in range(rng.randint(3, 6))]


def random_queues(rng):
    return [queue("small", limit={"cpu": rng.randint(2, 8)}), queue("closed", namespaces=["other"])]


def random_workload(rng, name, priorities=(0,)):
    """The bare pods of one app, which may be a gang."""
    constraint = rng.choice(
        [
            *[{}] * 5,
            {"nodeSelector": {"disk": rng.choice(["ssd", "nvme"])}},
            {"affinity": repel(rng.choice([HOST, ZONE]), app=name)},
            {"affinity": attract(ZONE, app="nobody")},
            {"topologySpreadConstraints": spread(ZONE, app=name)},
            {"containers": [container(cpu=1, ports=[{"containerPort": 80, "hostPort": 80}])]},
            {"schedulingGates": [{"name": "example.com/later"}]},
        ]
    )
    cpu, memory = rng.choice(["500m", 1, 2, 3, 3, 12]), rng.choice(["1Gi", "1Gi", "7Gi"])
    requests = {GPU: rng.randint(1, 4)} if rng.random() < 0.25 else {}
    priority = {"priority": each} if (each := rng.choice(priorities)) else {}
    made = [
        pod(f"{name}-{index}", cpu, memory, requests=requests, labels={"app": name}, **constraint, **priority)
        for index in range(rng.randint(1, 4))
    ]
    if rng.random() < 0.3:
        wishes = {"topology_required": ZONE} if rng.random() < 0.4 else {}
        size = len(made) + (rng.random() < 0.25)
        made = [annotated(each, gang_name=name, gang_size=size, **wishes) for each in made]
    return in_queue(rng.choice(["small", "small", "closed", "absent"]), made) if rng.random() < 0.25 else made
