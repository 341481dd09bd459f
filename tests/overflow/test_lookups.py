import asyncio

import pytest

from bayplan.jobs.overflow.lookups import Lookups
from bayplan.kube.client import Reply
from tests.support.manifests import pod
from tests.support.overflow import original


@pytest.mark.parametrize("name", ["n" * 254, "..", "token/status"])
def test_a_name_that_no_object_can_have_is_missing_without_a_request(name):
    asked = []

    class Client:
        async def send(self, _, path, **__):
            asked.append(path.partition("?")[0])
            return Reply(200, b"{}")

    job = original(template=pod("p", volumes=[{"name": "a", "secret": {"secretName": name}}]))
    findings = asyncio.run(Lookups(Client(), is_home=False).check(job))
    assert findings.refusal == f"Secret default/{name} is missing."
    assert asked == ["/api/v1/namespaces/default/serviceaccounts/default"]
