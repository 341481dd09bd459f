"""Groups in the shapes that operators create them, and the stages that a gang goes through."""

from bayplan.model.groups import Group, Progress, Wishes
from bayplan.model.selectors import NodeTerm, Requirement
from tests.support.groups import controlled_by, group
from tests.support.manifests import expression

GI, GPU = 2**30, "nvidia.com/gpu"


def keys(*names):
    return [{"topologyKey": name} for name in names]


def _by(kind, dialect, name, size, **spec):
    return group(dialect, name, size, metadata=controlled_by(name, kind), **spec)


_QUOTA_USAGE = {
    "count/pods": "3",
    "pods": "3",
    "cpu": "3",
    "requests.cpu": "3",
    "limits.cpu": "6",
    "limits.memory": "3Gi",
    GPU: "2",
    f"requests.{GPU}": "2",
}
_IN_POOL = (NodeTerm((Requirement("pool", "In", ("a",)),)),)
_GODEL_AFFINITY = {
    "podGroupAffinity": {
        "required": keys("zone"),
        "preferred": keys("block", "", "rack"),
        "nodeSelector": {"nodeSelectorTerms": [{"matchExpressions": [expression("pool", "In", "a")]}]},
        "sortRules": [{"resource": "GPU", "order": "Ascending"}],
    },
    "podGroupAntiAffinity": {"preferred": keys("rack")},
}
_TASKS = [
    {"name": "ps", "taskNumber": 1, "task": {"pod": {"spec": {"containers": [{"name": "main"}]}}}},
    {"name": "worker", "taskNumber": 4},
    {"name": "spare", "taskNumber": 0},
]

# Each object, and the record that it should give, apart from the creation time.
EMITTED = {
    "training-operator": (
        _by("PyTorchJob", "x-k8s", "torch", 4, minResources={"cpu": "16", "memory": "64Gi", GPU: "4"}),
        Group(Wishes(4), resources={"cpu": 16_000, "memory": 64 * GI, GPU: 4}, timeout=60),
    ),
    "training-operator with Volcano": (
        _by("TFJob", "volcano", "tf", 3, queue="ml", priorityClassName="high", minResources={"cpu": "1500m"}),
        Group(Wishes(3), resources={"cpu": 1500}, queue="ml"),
    ),
    "Trainer": (
        _by("TrainJob", "x-k8s", "llm", 2, minResources={GPU: "16"}, scheduleTimeoutSeconds=120),
        Group(Wishes(2), resources={GPU: 16}, timeout=120),
    ),
    "MPI operator, whose timeout of 0 is none": (
        _by("MPIJob", "x-k8s", "pi", 3, minResources={"cpu": "3"}, scheduleTimeoutSeconds=0),
        Group(Wishes(3), resources={"cpu": 3000}),
    ),
    "KubeRay": (
        _by(
            "RayCluster",
            "volcano",
            "ray-demo-pg",
            3,
            queue="default",
            minResources={"cpu": "3", "memory": "4Gi"},
        ),
        Group(Wishes(3), resources={"cpu": 3000, "memory": 4 * GI}),
    ),
    "Spark, whose size is in its resources": (
        _by("SparkApplication", "volcano", "spark-pi-pg", 1, minResources={"cpu": "5", "memory": "2560M"}),
        Group(Wishes(1), resources={"cpu": 5000, "memory": 2560 * 10**6}),
    ),
    "bare numbers": (
        group("x-k8s", "numbers", 1, minResources={"cpu": 2, GPU: 0, "pods": 4}),
        Group(Wishes(1), resources={"cpu": 2000}, timeout=60),
    ),
    "a Volcano Job, which states a quota's usage": (
        _by("Job", "volcano", "vcjob", 3, minTaskMember={"ps": 1, "worker": 2}, minResources=_QUOTA_USAGE),
        Group(Wishes(3), roles={"ps": 1, "worker": 2}, resources={"cpu": 3000, "memory": 3 * GI, GPU: 2}),
    ),
    "an elastic Volcano Job has no task minimums": (
        _by("Job", "volcano", "elastic", 2, minTaskMember={"worker": 8}),
        Group(Wishes(2)),
    ),
    "Gödel": (
        group("godel", "affine", 8, affinity=_GODEL_AFFINITY),
        Group(Wishes(8, "", ("zone",), ("rack", "block")), timeout=300, node_terms=_IN_POOL),
    ),
    "batch-scheduler": (
        group("tencent", "offline", 9, maxScheduleTime="1m30s", minResources={"cpu": 1}),
        Group(Wishes(9), timeout=90),
    ),
    "FrameworkController": (
        group("framework", "tasks", 0, executionType="Start", taskRoles=_TASKS),
        Group(Wishes(5), roles={"ps": 1, "worker": 4}),
    ),
    "MCAD": (
        group("mcad", "wrapped", 2, nodeSelector={"pool": "a"}, requeuing={"timeInSeconds": 60}),
        Group(Wishes(2), node_terms=_IN_POOL, gang="owner/default/Job/wrapped"),
    ),
}


def progress(pending=0, bound=0, running=0, succeeded=0, failed=0, **rest):
    """Of a gang of two."""
    return Progress(2, pending, bound, running, succeeded, failed, bound + succeeded >= 2, **rest)


_NO_ROOM = {"reason": "Unschedulable", "message": "0/3 nodes are available."}
WRITTEN = ("x-k8s", "volcano", "godel", "tencent")
# Each stage, and its phase in each of those dialects.
STAGES = {
    "no pods": (progress(), "Pending Inqueue Pending Pending"),
    "one pod": (
        progress(1, reason="WaitingForMembers", message="1 of 2."),
        "Pending Inqueue Pending Pending",
    ),
    "untried": (progress(2), "Scheduling Inqueue PreScheduling PreScheduling"),
    "no room": (progress(2, **_NO_ROOM), "Scheduling Inqueue PreScheduling PreScheduling"),
    "timed out": (progress(2, timed_out=True, **_NO_ROOM), "Scheduling Inqueue Timeout PreScheduling"),
    "binding": (progress(1, 1, 1, pool="a"), "Scheduling Inqueue PreScheduling Scheduling"),
    "partly running": (progress(1, 1, 1, **_NO_ROOM), "Scheduling Unknown PreScheduling Scheduling"),
    "bound": (progress(2, 2, pool="b"), "Scheduling Running Scheduled Scheduled"),
    "running": (progress(0, 2, 2, pool="b"), "Running Running Scheduled Running"),
    "half done": (progress(0, 1, 1, 1), "Running Running Scheduled Running"),
    "done": (progress(succeeded=2), "Finished Completed Scheduled Finished"),
    "cleared away": (progress(), "Finished Completed Scheduled Finished"),
}
