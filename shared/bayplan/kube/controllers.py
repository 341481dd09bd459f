"""Whether a controller makes new pods for evicted ones."""

from typing import Any

from bayplan.kube.client import ApiError, KubeClient
from bayplan.kube.paths import namespaced
from bayplan.model.owners import RECREATING


async def would_recreate(client: KubeClient, namespace: str, owner: str, pods: int) -> bool:
    """`owner` is `Kind/name`."""
    kind, _, name = owner.partition("/")
    if kind != "Job":
        return kind in RECREATING
    try:
        reply = await client.call("GET", namespaced("/apis/batch/v1", namespace, "jobs", name))
    except ApiError as error:
        if error.status == 404:
            return False
        raise
    return job_survives(reply.json(), pods)


def job_survives(job: dict[str, Any], evictions: int) -> bool:
    """An evicted pod counts as a failure of its Job, unless the Job's policy ignores disruptions."""
    spec, status = job.get("spec", {}), job.get("status", {})
    may_count = False
    # The first rule that matches decides, and an evicted pod's exit code could be any.
    for rule in spec.get("podFailurePolicy", {}).get("rules", ()):
        is_sure = any(
            (each["type"], each.get("status", "True")) == ("DisruptionTarget", "True")
            for each in rule.get("onPodConditions") or ()
        )
        if is_sure or rule.get("onExitCodes"):
            if rule["action"].startswith("Fail"):
                return False
            may_count |= rule["action"] == "Count"
        if is_sure:
            if not may_count:
                return True
            break
    failures = status.get("failed", 0) + len(status.get("uncountedTerminatedPods", {}).get("failed", ()))
    if (per_index := spec.get("backoffLimitPerIndex")) is not None and failures >= per_index:
        return False
    return bool(failures + evictions <= spec.get("backoffLimit", 0))
