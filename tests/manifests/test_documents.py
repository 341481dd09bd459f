import codecs
import json
from pathlib import Path

import pytest
import yaml

from bayplan.cluster.state import Cluster
from bayplan.kube.manifests import documents
from bayplan.kube.manifests.documents import read_documents
from bayplan.kube.manifests.submission import read_submission
from bayplan.model.errors import BayplanError

CLEAN = Path(__file__).with_name("rich.yaml").read_text()
OBJECTS = list(yaml.safe_load_all(CLEAN))


def listed(items, kind="List"):
    return {"apiVersion": "v1", "items": items, "kind": kind}


def changes_of(content):
    content = content if isinstance(content, bytes) else content.encode()
    return read_submission([("f", content)], Cluster(), "default", 1000).changes


VARIATIONS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "utf-8 mark": codecs.BOM_UTF8 + CLEAN.encode(),
    "powershell": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "empty documents": "---\n" + CLEAN.replace("---\n", "---\n# Source: chart\n---\n{}\n---\n") + "...\n",
    "bare annotations": CLEAN.replace('"4"', "4").replace('"true"', "true"),
    "other numbers": CLEAN.replace("cpu: 0.5", "cpu: 5e-1").replace("replicas: 3", "replicas: 3.0"),
    "nulls": CLEAN.replace("image: web\n", "image: web\n          resources:\n          ports: ~\n"),
    "timestamps": CLEAN.replace("{name: db}", "{name: db, creationTimestamp: 2024-01-02T03:04:05Z}"),
    "merge key": CLEAN.replace("labels: *web", "labels: {<<: [*web, {app: other}], tier: front}"),
    "flow": yaml.safe_dump_all(OBJECTS, default_flow_style=True),
    "yaml list": yaml.safe_dump(listed(OBJECTS)),
    "json list": json.dumps(listed(OBJECTS), indent="\t"),
    "json in utf-16": json.dumps(listed(OBJECTS)).encode("utf-16"),
    "json array": json.dumps(OBJECTS),
    "nested lists": json.dumps(listed([listed(OBJECTS[:3]), listed(None), listed(OBJECTS[3:])])),
    "concatenated json": "".join(json.dumps(each, indent=1) for each in OBJECTS),
    "json documents": "\n---\n".join(map(json.dumps, OBJECTS)),
    "long json": json.dumps(listed(OBJECTS)) + " " * documents.MAX_PARSED_JSON,
    "long concatenated json": (" " * 100_000).join(json.dumps(each, indent=1) for each in OBJECTS),
    "applied twice": f"{CLEAN}---\n{CLEAN}",
    "workloads first": yaml.safe_dump_all(OBJECTS[8:] + OBJECTS[:8][::-1]),
}


@pytest.mark.parametrize("name", VARIATIONS)
def test_a_variation_reads_like_the_clean_file(name):
    assert VARIATIONS[name] != CLEAN
    assert changes_of(VARIATIONS[name]) == changes_of(CLEAN)


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("labels: {version: 1.10, a: 007, on: no}", {"labels": {"version": "1.10", "a": "007", "on": "no"}}),
        ('{"labels": {"version": 1.10, "gpu": true}}', {"labels": {"version": "1.10", "gpu": "true"}}),
        ("requests: {cpu: 1, memory: 1e9}", {"requests": {"cpu": "1", "memory": "1e9"}}),
        (
            "devices: {requests: [{name: 1, count: 2}]}",
            {"devices": {"requests": [{"name": "1", "count": 2}]}},
        ),
        ("attributes: {version: {int: 3}}", {"attributes": {"version": {"int": 3}}}),
        ("{a: 010, b: 0x10, c: 1_000, d: 1e3, e: -2}", {"a": 8, "b": 16, "c": 1000, "d": 1000, "e": -2}),
        ("{a: yes, b: False, c: 'yes', d: !!str 1, e: null}", {"a": True, "b": False, "c": "yes", "d": "1"}),
        ("at: 2024-01-02T03:04:05Z", {"at": "2024-01-02T03:04:05Z"}),
        ("{replicas: &n 2, labels: {size: *n}}", {"replicas": 2, "labels": {"size": "2"}}),
    ],
)
def test_a_bare_value_has_the_type_of_its_field(text, fields):
    assert [each.fields() for each in read_documents("f", text.encode())] == [fields]


def test_a_typed_list_gives_its_items_their_kind():
    content = json.dumps(listed([{"metadata": {"name": "a", "namespace": "n"}}], "PodList")).encode()
    [found] = read_documents("f", b"\n" + content)
    assert (found.place, found.api_version, found.title) == ("f, line 2, item 1", "v1", "Pod n/a")


@pytest.mark.parametrize("content", [b"", b"# nothing\n", b"---\n---\n", b'{"kind": "List", "items": []}'])
def test_a_file_may_be_empty(content):
    assert read_documents("f", content) == []


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
REFUSALS = {
    "duplicate": ("a: 1\nb: hunter2\nb: hunter2", "f: line 3: the key 'b' appears twice"),
    "json duplicate": ('{"a": "hunter2", "a": 1}', "f: line 1: the key 'a' appears twice"),
    "open quote": ('a: 1\nb: "hunter2', "f: line 2: found unexpected end of stream"),
    "tab": ("a:\n\tb: hunter2", "f: line 2: found character that cannot start any token"),
    "colon": ("a: hunter2: b", "f: line 1: mapping values are not allowed"),
    "alias": ("a: *hunter2", "f: line 1: an alias has no anchor"),
    "cycle": ("a: &a [*a]", "f: line 1: an alias has no anchor"),
    "template": ("a: {{ hunter2 }}", "f: line 1: a key is not text"),
    "merge": ("<<: hunter2", "f: line 1: only mappings can be merged"),
    "control character": ("a: 1\nb: hunter2\x07", "f: line 2: control characters are not allowed"),
    "latin-1": ("a: hunter2é".encode("latin-1"), "f is not text in UTF-8 or UTF-16"),
    "laughs": (LAUGHS, "aliases expand to more than 16 MiB"),
    "deep": ("- " * 10**6, "nested more than 200 levels deep"),
    "deep json": ('{"a":' * 10**5, "nested more than 200 levels deep"),
    "deep long json": ('{"a":' * 10**6, "nested more than 200 levels deep"),
    "deep by aliases": (
        "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}' if n else ''}]\n" for n in range(300)),
        "nested",
    ),
    "cut short": ('{"a": "' + "hunter2" * 10**6, "f: Input data was truncated"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_says_where_and_quotes_no_value(name):
    content, message = REFUSALS[name]
    with pytest.raises(BayplanError) as refusal:
        read_documents("f", content if isinstance(content, bytes) else content.encode())
    assert message in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(("limit", "message"), [("MAX_YAML", "-o json"), ("MAX_BYTES", "is larger than")])
def test_a_file_past_its_limit_is_refused(monkeypatch, limit, message):
    monkeypatch.setattr(documents, limit, 100)
    with pytest.raises(BayplanError, match=message):
        read_documents("f", CLEAN.encode())
