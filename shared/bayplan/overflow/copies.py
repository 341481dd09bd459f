"""The copy: the real Job, made from its original."""

from contextlib import suppress
from hashlib import blake2b

from bayplan.overflow.job import Fields, Job

HOME_LABEL = "bayplan.dev/overflow-home"  # Several clusters may share a peer.
ORIGINAL = "bayplan.dev/overflow-job"  # Its name: an annotation of the copy, and a label of the pods.
FENCE = "bayplan.dev/overflow-fence"

_GENERATED = {
    f"{prefix}{name}" for prefix in ("", "batch.kubernetes.io/") for name in ("job-name", "controller-uid")
}
# The original's time to live ends both. The copy's own could remove it before its result is known.
_NOT_COPIED = {"managedBy", "selector", "manualSelector", "ttlSecondsAfterFinished"}
_MUTABLE = ("suspend", "parallelism", "completions", "activeDeadlineSeconds", "backoffLimit")
_MAX_STEM = 47  # With the hash and an index, a pod's host name stays within 63 characters.


def copy_name(job: Job, attempt: int) -> str:
    digest = blake2b(f"{job.uid}/{attempt}".encode(), digest_size=4).hexdigest()
    return f"{_stem(job.name, _MAX_STEM)}-{digest}"


def copy_of(job: Job, attempt: int, home_id: str) -> Fields:
    """It is born suspended, so a create that lands late, or twice, runs nothing."""
    template = job.spec["template"]
    marks = template.get("metadata", {})
    pod_labels = _own_labels(marks) | {ORIGINAL: _stem(job.name, 63)}
    spec = {key: value for key, value in job.spec.items() if key not in _NOT_COPIED}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "name": copy_name(job, attempt),
            "namespace": job.namespace,
            "labels": _own_labels(job.metadata) | {HOME_LABEL: home_id},
            "annotations": {ORIGINAL: job.name},
        },
        "spec": spec | {"suspend": True, "template": template | {"metadata": marks | {"labels": pod_labels}}},
    }


def original_name(copy: Job) -> str:
    return str(copy.metadata.get("annotations", {}).get(ORIGINAL, ""))


def fence_of(copy: Job) -> int:
    with suppress(ValueError):
        return int(copy.metadata.get("annotations", {}).get(FENCE, ""))
    return 0


def is_copy_of(copy: Job, job: Job, home_id: str) -> bool:
    """Whether the ticket stands for this very object."""
    return (
        job.ticket.phase != "waiting"
        and copy.name == copy_name(job, job.ticket.attempt)
        and copy.metadata.get("labels", {}).get(HOME_LABEL) == home_id
        and job.ticket.copy in ("", copy.uid)
    )


def edits_to_pass_on(job: Job, copy: Job) -> Fields:
    """Until the Job is edited, any other difference is the work of that cluster's admission, and stays."""
    keys = ("suspend",) if job.generation == job.ticket.generation else _MUTABLE
    edits = {key: job.spec.get(key) for key in keys if job.spec.get(key) != copy.spec.get(key)}
    if "completions" in edits:  # It only changes with an equal parallelism. The next edit corrects that.
        edits["parallelism"] = edits["completions"]
    return edits


def has_run(copy: Job) -> bool:
    """By its status alone, which does not show a pod that has a node but is not ready."""
    status = copy.status
    ended = status.get("uncountedTerminatedPods") or {}
    counts = (status.get(name) for name in ("ready", "succeeded", "failed"))
    return any(counts) or any(ended.values()) or copy.is_finished


def pods_wanted(job: Job) -> int:
    """How many it runs at once from now on."""
    parallelism, succeeded = int(job.spec.get("parallelism", 1)), int(job.status.get("succeeded", 0))
    if job.is_suspended or job.is_finished or job.is_deleted:
        return 0
    if (completions := job.spec.get("completions")) is None:
        return 0 if succeeded else parallelism
    return min(parallelism, max(int(completions) - succeeded, 0))


def _own_labels(metadata: Fields) -> Fields:
    """The API server refuses generated labels that name another Job."""
    return {key: value for key, value in metadata.get("labels", {}).items() if key not in _GENERATED}


def _stem(name: str, length: int) -> str:
    return name[:length].rstrip(".-")
