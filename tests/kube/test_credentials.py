"""Which cluster a kubeconfig leads to. Nothing here connects."""

import asyncio
import json

import pytest

from bayplan.kube.credentials import load_credentials
from bayplan.model.errors import BayplanError


def write(path, current, **cluster):
    names = ("a", "b")
    config = {
        "clusters": [{"name": n, "cluster": {"server": f"http://{n}.invalid", **cluster}} for n in names],
        "contexts": [{"name": n, "context": {"cluster": n}} for n in names],
        "current-context": current,
    }
    path.write_text(json.dumps(config))
    return str(path)


def server(kubeconfig, context=None):
    return asyncio.run(load_credentials(kubeconfig, context, None)).route.server.host


@pytest.mark.parametrize("currents", [("a", "b"), ("a", ""), ("", "a")])
def test_the_first_file_that_names_a_current_context_decides(tmp_path, currents):
    paths = [write(tmp_path / str(index), current) for index, current in enumerate(currents)]
    assert server(":".join(paths)) == "a.invalid"


def test_a_process_stays_with_the_context_that_was_current_at_first(tmp_path):
    assert server(write(tmp_path / "config", "a")) == "a.invalid"
    switched = write(tmp_path / "config", "b")
    assert (server(switched), server(switched, "b")) == ("a.invalid", "b.invalid")


def test_a_socks_proxy_is_refused_by_name(tmp_path):
    with pytest.raises(BayplanError, match="must be http or https"):
        server(write(tmp_path / "config", "a", **{"proxy-url": "socks5://proxy.invalid:1080"}))
