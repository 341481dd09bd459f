"""Each mistake gives one line that names it, and never a credential."""

import socket
import subprocess

import pytest
import yaml
from redis import Redis

from tests.support.installation import BAYPLAN, clean_environment


@pytest.fixture
def closed_port():
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture
def complaint(scratch, redis_server):
    def run(*arguments):
        environment = clean_environment(scratch, BAYPLAN_REDIS_URL=redis_server.url)
        result = subprocess.run(
            [BAYPLAN, *arguments], env=environment, capture_output=True, text=True, timeout=60
        )
        (line,) = result.stderr.splitlines()
        assert (result.returncode, result.stdout) == (1, "")
        assert "hunter2" not in line
        return line

    return run


@pytest.mark.parametrize("command", ["run", "binder", "sandbox"])
def test_a_bad_config_key(complaint, scratch, command):
    (scratch / "c.yaml").write_text("scorring: mostAllocated\n")
    assert f"bad config file {scratch}/c.yaml: unknown key 'scorring'" in complaint(
        command, f"--config={scratch}/c.yaml"
    )


def test_a_missing_config_file(complaint, scratch):
    assert "c.yaml: No such file" in complaint("scheduler", f"--config={scratch}/c.yaml")


@pytest.mark.parametrize("command", ["run", "scheduler", "status"])
def test_an_unreachable_redis(complaint, closed_port, command):
    line = complaint(command, f"--redis-url=redis://:hunter2@127.0.0.1:{closed_port}")
    assert f"cannot use Redis at 127.0.0.1:{closed_port}" in line


def test_a_wrong_redis_password(complaint, redis_server):
    assert "password" in complaint(
        "jobs", f"--redis-url=unix://:hunter2@{redis_server.url.rpartition('@')[2]}"
    )


@pytest.mark.parametrize("url", ["127.0.0.1:1", "redis://:hunter2/x@127.0.0.1:1", "redis://:hunter2"])
def test_a_malformed_redis_url(complaint, url):
    assert "the Redis URL is malformed" in complaint("status", f"--redis-url={url}")


@pytest.mark.parametrize("command", ["status", "pools", "queues"])
def test_an_empty_redis(complaint, command):
    assert "is an ingester running?" in complaint(command)


def kubeconfig(scratch, port):
    config = {
        "clusters": [{"name": "c", "cluster": {"server": f"https://127.0.0.1:{port}"}}],
        "users": [{"name": "u", "user": {"token": "hunter2"}}],
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "c",
    }
    (scratch / "kubeconfig").write_text(yaml.safe_dump(config))
    return f"--kubeconfig={scratch}/kubeconfig"


@pytest.mark.parametrize("command", ["run", "ingester"])
def test_an_unreachable_api_server(complaint, scratch, closed_port, command):
    line = complaint(command, kubeconfig(scratch, closed_port))
    assert f"cannot reach the API server at https://127.0.0.1:{closed_port}" in line


def test_a_missing_context(complaint, scratch, closed_port):
    assert "nowhere" in complaint("binder", kubeconfig(scratch, closed_port), "--context=nowhere")


def test_a_missing_kubeconfig(complaint, scratch):
    assert f"there is no kubeconfig at {scratch}/absent" in complaint("run")


@pytest.mark.parametrize("content", ["", "users: [token: hunter2", "just hunter2"])
def test_a_malformed_kubeconfig(complaint, scratch, content):
    (scratch / "absent").write_text(content)
    assert f"cannot load the kubeconfig {scratch}/absent" in complaint("ingester")


def test_a_rejected_token(complaint, plane):
    assert "401" in complaint("ingester", f"--kubeconfig={plane.kubeconfig_for('hunter2', 'stranger')}")


def test_a_port_that_is_taken(complaint):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen on 127.0.0.1" in complaint(
            "scheduler", f"--listen=127.0.0.1:{taken.getsockname()[1]}"
        )


def test_a_redis_that_evicts_keys(complaint, redis_server):
    with Redis.from_url(redis_server.url) as redis:
        redis.config_set("maxmemory", "100mb", "maxmemory-policy", "allkeys-lru")
    assert "set its maxmemory-policy, now allkeys-lru, to noeviction" in complaint("scheduler")
