"""The CRDs that a sandbox starts with."""

import asyncio
import time
from pathlib import Path

from bayplan.kube.client import KubeClient
from bayplan.kube.groups.pod_group_crd import pod_group_crd
from bayplan.kube.our_crds import our_crds
from bayplan.model.errors import BayplanError

_PATIENCE_SECONDS = 60


async def install_crds(kubeconfig: Path) -> None:
    """Return once our kinds and PodGroups are served."""
    crds = [*our_crds(), pod_group_crd()]
    async with KubeClient(str(kubeconfig), None) as client:
        for crd in crds:
            await client.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for spec in (crd["spec"] for crd in crds):
            served = f"/apis/{spec['group']}/{spec['versions'][0]['name']}/{spec['names']['plural']}"
            while not (reply := await client.send("GET", served)).ok:
                if time.monotonic() > deadline:
                    raise BayplanError(
                        f"the sandbox does not serve {spec['names']['kind']}s: {reply.message}"
                    )
                await asyncio.sleep(0.05)
