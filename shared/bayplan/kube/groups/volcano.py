"""Volcano's PodGroup."""

import msgspec

from bayplan.kube.groups.dialect import Dialect, View, members, pod_counts
from bayplan.kube.groups.resources import Amounts, min_resources
from bayplan.kube.objects import LabelSelector, Part, RawJson
from bayplan.kube.queues.marks import queue_name
from bayplan.kube.wishes import quoted
from bayplan.model.groups import Group, GroupStatus, Progress, Wishes

_ROLE = "volcano.sh/task-spec"


class _Topology(Part):
    mode: str = "hard"


class _SubGroups(Part):
    name: str = ""
    sub_group_size: int = 1
    min_sub_groups: int = 0
    label_selector: LabelSelector | None = None
    match_label_keys: list[str] = []
    network_topology: _Topology | None = None

    @property
    def role(self) -> str:
        """The role whose minimum says the same as this policy, if there is one."""
        selector = self.label_selector
        if not selector or selector.match_expressions or list(selector.match_labels) != [_ROLE]:
            return ""
        is_one_subgroup = self.min_sub_groups == 1 and not self.match_label_keys
        return selector.match_labels[_ROLE] if is_one_subgroup or self.sub_group_size == 1 else ""


class _Spec(Part):
    min_member: int = 0
    queue: str = ""
    min_task_member: dict[str, int] = {}
    min_resources: Amounts | None = None
    network_topology: _Topology | None = None
    sub_group_policy: list[_SubGroups] = []


def _read(raw: RawJson) -> Group:
    spec = msgspec.json.decode(raw, type=_Spec)
    roles = {role: count for role, count in spec.min_task_member.items() if count > 0}
    # Volcano drops them too. Its Job controller lists every task, also where the job asks for fewer pods.
    if 0 < spec.min_member < sum(roles.values()):
        roles = {}
    for policy in spec.sub_group_policy:
        if policy.role and (count := policy.sub_group_size * policy.min_sub_groups) > 0:
            roles[policy.role] = max(roles.get(policy.role, 0), count)
    return Group(
        Wishes(size=spec.min_member, problem=_problem(spec)),
        roles=dict(sorted(roles.items())),
        resources=min_resources(spec.min_resources),
        # The server fills in "default", which must not hide the label of a pod.
        queue="" if spec.queue == "default" else queue_name(spec.queue),
    )


def _problem(spec: _Spec) -> str:
    topologies = [spec.network_topology, *(policy.network_topology for policy in spec.sub_group_policy)]
    if any(topology and topology.mode != "soft" for topology in topologies):
        return (
            "a hard networkTopology is not supported; bayplan.dev/topology-required does that by node label"
        )
    for policy in spec.sub_group_policy:
        if not policy.role and (policy.sub_group_size > 1 or policy.min_sub_groups > 0):
            return f"subGroupPolicy {quoted(policy.name)} is not supported: it is more than a task's minimum"
    return ""


def _view(shown: GroupStatus, progress: Progress) -> View | None:
    """Never Pending: operators would hold back the pods, and with them the demand that autoscalers see."""
    counts, ended = pod_counts(progress), progress.succeeded + progress.failed
    if shown.phase == "Completed" and not (progress.pending or progress.running):
        return None  # Its pods are being cleared away.
    is_over = ended >= progress.minimum and not (progress.pending or progress.running)
    if is_over or progress.started:
        phase = "Completed" if is_over else "Running"
        return View(phase, counts, "Scheduled", "Enough members were placed.", {"type": "Scheduled"})
    reason, message = progress.reason, progress.message
    if members(progress) < progress.minimum:
        reason = "NotEnoughTasks"
        message = message or f"{members(progress)} of {progress.minimum} members exist."
    elif reason == "Unschedulable":
        reason = "NotEnoughResources"
    # A Job's policy may restart it on Unknown, so binds that are merely under way must not show that.
    phase = "Unknown" if progress.running and progress.reason == "Unschedulable" else "Inqueue"
    return View(phase, counts, reason, message, {"type": "Unschedulable"})


DIALECT = Dialect(
    "volcano",
    "scheduling.volcano.sh",
    "v1beta1",
    "PodGroup",
    _read,
    _view,
    pod_keys=("scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name"),
    role_key=_ROLE,
    has_conditions=True,
    admits=True,
)
