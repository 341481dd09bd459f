import pytest

from bayplan.model.config import Config, parse_config
from bayplan.model.errors import BayplanError
from bayplan.runtime import config_file

CLEAN = "schedulerNames: [batch]\nnodeSelector:\n  gpu: 'true'\n  release: '1.10'\npreemption: false\n"

SAME = {
    "unquoted label values": CLEAN.replace("'", "").encode(),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "a byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "document markers and comments": f"# Ours.\n---\n{CLEAN}---\n".encode(),
    "a key without a value": f"{CLEAN}scoring:\n".encode(),
    "another spelling of false": CLEAN.replace("false", "No").encode(),
    "JSON": b'{"schedulerNames": ["batch"],"nodeSelector":{"gpu":true,"release":1.10},"preemption":false}',
}


@pytest.mark.parametrize("content", SAME.values(), ids=list(SAME))
def test_files_as_people_save_them(content):
    config = parse_config(content)
    assert config.node_selector == {"gpu": "true", "release": "1.10"}
    assert (config.policy().scheduler_names, config.preemption) == ({"bayplan", "batch"}, False)


@pytest.mark.parametrize("content", [b"", b"# Nothing.\n", b"---\n", b"{}"])
def test_an_empty_file_means_the_defaults(content):
    assert parse_config(content) == Config()


BAD = {
    "unknown key 'preempt'; the keys are schedulerNames": b"preempt: false",
    "scoring: Input should be 'leastAllocated' or 'mostAllocated'": b"scoring: best",
    "schedulerNames: Input should be a valid list": b"schedulerNames: one",
    "leaseName: String should match": b"leaseName: ../x",
    "the key 'preemption' appears 2 times": b"preemption: false\npreemption: true",
    "line 2: found character '\\t'": b"nodeSelector:\n\ta: b",
    "expected one YAML document": b"preemption: false\n---\nscoring: mostAllocated",
    "nested too deeply": b"[" * 5000,
    "larger than 256 KiB": b"#" * 300_000,
    "peers.0.redisUrl: Field required": b"peers: [{name: a, kubeconfig: k}]",
    "peers.0.namespace: Extra inputs": b"peers: [{name: a, kubeconfig: k, redisUrl: r, namespace: n}]",
    "home is this cluster's": b"peers: [{name: home, kubeconfig: k, redisUrl: r}]",
    "a name of its own": b"peers: [&a {name: a, kubeconfig: k, redisUrl: r}, *a]",
    "invalid start byte": b"scoring: \xff",
}


@pytest.mark.parametrize(("message", "content"), BAD.items(), ids=list(BAD))
def test_bad_files_name_their_fault(message, content):
    with pytest.raises(BayplanError) as error:
        parse_config(content)
    assert message in str(error.value)


def test_a_peer_admits_nobody_and_shows_no_password():
    config = parse_config(b"peers: [{name: a, kubeconfig: k, redisUrl: 'redis://:hush@a'}]")
    assert config.peers[0].namespaces == []
    assert "hush" not in f"{config!r}{config.model_dump_json()}{config.policy()}"


def test_a_save_in_progress_is_never_applied(tmp_path, monkeypatch):
    monkeypatch.setattr(config_file, "_POLL_SECONDS", 0)
    path = tmp_path / "config.yaml"
    path.write_text("preemption: false")
    watched = config_file.ConfigFile(path)
    seen = []
    for content in ("", "preemption: false\nleaseSeconds: 9", "preemption: false\nleaseSeconds: 9"):
        path.write_text(content)
        config = watched.current()
        seen.append((config.preemption, config.lease_seconds))
    assert seen == [(False, 8), (False, 8), (False, 9)]
