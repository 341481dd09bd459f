import pytest

from bayplan.overflow.copies import HOME_LABEL, ORIGINAL, copy_name, copy_of, pods_wanted
from bayplan.overflow.job import Setback
from bayplan.overflow.references import references_of
from bayplan.overflow.steps import next_step
from bayplan.overflow.verdicts import bar, choose, is_offered, refuse
from tests.support.manifests import pod
from tests.support.overflow import DELETED, NOW, PEER, after, conditions, original, twin

OVERDUE = {"since": NOW - 301}
EDITED = {"generation": 2}
HALTED = {"fence": 2, "suspend": True, "status": {"conditions": conditions("Suspended")}}
DONE = {"conditions": conditions("SuccessCriteriaMet", "Complete"), "succeeded": 1}


def outcome(job, copy, pods):
    if not (step := next_step(job, copy, pods, PEER, NOW)):
        return "nothing"
    if step.action == "set status":
        written = after(job, step)
        return " ".join([written.ticket.phase, *filter(written.shows, ("Suspended", "Complete", "Failed"))])
    if "metadata" in step.body and step.action != "create copy":
        return f"{step.action} {step.body.get('spec') or step.body['metadata']['finalizers']}"
    return step.action


STEPS = {
    "a new Job awaits the verdicts": (original(), None, "unknown", "nothing"),
    "suspension shows before hand-over": (original(suspend=True), None, "unknown", "waiting Suspended"),
    "the finalizer comes before the copy": (
        original("chosen", metadata={"finalizers": ["other"]}),
        None,
        "unknown",
        "edit original ['other', 'bayplan.dev/overflow']",
    ),
    "create": (original("chosen"), None, "unknown", "create copy"),
    "adopt the copy of an earlier worker": (original("chosen", ticket=OVERDUE), twin(), "unknown", "sent"),
    "a create that never works": (original("chosen", ticket=OVERDUE), None, "unknown", "dropping"),
    "a name that is taken": (original("chosen"), twin(metadata={"labels": {}}), "unknown", "dropping"),
    "leave the stranger alone": (
        original("dropping", ticket={"copy": ""}),
        twin(metadata={"labels": {}}),
        "unknown",
        "waiting",
    ),
    "a namespace that is no longer allowed": (
        original("chosen", metadata={"namespace": "other"}),
        None,
        "unknown",
        "dropping",
    ),
    "resume once recorded": (original("sent"), twin(), "unknown", "edit copy {'suspend': False}"),
    "never resume a later namesake": (
        original("sent"),
        twin(metadata={"uid": "late"}),
        "unknown",
        "started Failed",
    ),
    "never resume what a later worker halted": (original("sent"), twin(**HALTED), "unknown", "nothing"),
    "be patient": (original("sent"), twin(fence=1), "unknown", "nothing"),
    "a ready pod": (original("sent"), twin(fence=1, status={"ready": 1}), "unknown", "started"),
    "overdue": (original("sent", ticket=OVERDUE), twin(fence=1), "unknown", "look at pods"),
    "overdue, but pulling its image": (original("sent", ticket=OVERDUE), twin(fence=1), "bound", "started"),
    "overdue with no node": (original("sent", ticket=OVERDUE), twin(fence=1), "unbound", "withdrawing"),
    "suspended before it started": (
        original("sent", metadata=EDITED, suspend=True),
        twin(fence=1),
        "none",
        "withdrawing",
    ),
    "halt": (original("withdrawing"), twin(fence=1), "unbound", "edit copy {'suspend': True}"),
    "fence a copy that was never resumed": (
        original("withdrawing"),
        twin(status=HALTED["status"]),
        "none",
        "edit copy {'suspend': True}",
    ),
    "await the peer's controller": (original("withdrawing"), twin(fence=2, suspend=True), "none", "nothing"),
    "await the pods": (original("withdrawing"), twin(**HALTED), "unbound", "nothing"),
    "it started just then": (original("withdrawing"), twin(**HALTED), "bound", "started Suspended"),
    "it has come to rest": (original("withdrawing"), twin(**HALTED), "none", "dropping"),
    "drop": (original("dropping"), twin(**HALTED), "unknown", "delete copy"),
    "pods that outlive the copy": (original("dropping"), None, "unbound", "nothing"),
    "known to be gone": (original("dropping"), None, "none", "waiting"),
    "the result of a deleted copy": (
        original("sent"),
        twin(fence=1, metadata=DELETED, status=DONE),
        "unknown",
        "started Complete",
    ),
    "a copy deleted while it runs": (
        original("started"),
        twin(fence=1, metadata=DELETED),
        "unknown",
        "started Failed",
    ),
    "a copy lost when success was certain": (
        original("started", status={"conditions": conditions("SuccessCriteriaMet")}),
        None,
        "unknown",
        "started Complete",
    ),
    "let go of a finished copy": (original("started", status=DONE), twin(fence=1), "unknown", "edit copy []"),
    "a finished copy may go": (original("started", status=DONE), None, "unknown", "nothing"),
    "deletion": (original("started", metadata=DELETED), twin(fence=1), "unknown", "delete copy"),
    "deletion ends": (original("started", metadata=DELETED), None, "unknown", "edit original []"),
}


@pytest.mark.parametrize(("job", "copy", "pods", "expected"), STEPS.values(), ids=list(STEPS))
def test_steps(job, copy, pods, expected):
    assert outcome(job, copy, pods) == expected


EDITS = {
    "resume a copy that started while it was halted": (
        original("started"),
        twin(**HALTED),
        [{"suspend": False}],
    ),
    "together": (
        original("started", metadata=EDITED, suspend=True, parallelism=3),
        twin(fence=1),
        [{"suspend": True, "parallelism": 3}],
    ),
    "completions in tandem": (
        original("started", metadata=EDITED, completions=2, parallelism=1),
        twin(fence=1, completions=4, parallelism=4),
        [{"parallelism": 2, "completions": 2}, {"parallelism": 1}],
    ),
    "keep what the peer's admission set": (original("started"), twin(fence=1, activeDeadlineSeconds=60), []),
}


@pytest.mark.parametrize(("job", "copy", "expected"), EDITS.values(), ids=list(EDITS))
def test_edits_are_passed_on_once_the_status_is_mirrored(job, copy, expected):
    first = next_step(job, copy, "unknown", PEER, NOW)
    assert first.action == "set status"
    job = after(job, first)
    for spec in expected:
        step = next_step(job, copy, "unknown", PEER, NOW)
        assert (step.action, step.body["spec"]) == ("edit copy", spec)
        copy = after(copy, step)
    assert not next_step(job, copy, "unknown", PEER, NOW)


def mirror(job, **status):
    return after(job, next_step(job, twin(fence=1, status=status), "unknown", PEER, NOW))


def test_the_mirror_keeps_the_api_servers_rules_whatever_the_peers_release():
    running = mirror(original("started"), active=1, ready=2, startTime="2027-01-02T00:00:00Z")
    assert running.status["ready"] == 1
    assert not next_step(running, twin(fence=1, status={"active": 1, "ready": 1}), "unknown", PEER, NOW)
    skewed = "2027-01-01T00:00:00Z"
    done = mirror(
        running, terminating=1, startTime=skewed, completionTime=skewed, conditions=conditions("Complete")
    )
    assert list(done.conditions)[-2:] == ["SuccessCriteriaMet", "Complete"]
    assert done.status.keys() == {"startTime", "completionTime", "conditions"}
    assert done.status["startTime"] == done.status["completionTime"] == "2027-01-02T00:00:00Z"
    assert list(mirror(running, conditions=conditions("Failed")).conditions)[-2:] == [
        "FailureTarget",
        "Failed",
    ]


@pytest.mark.parametrize(
    ("size", "completed", "failed"),
    [(9, "0,2-5", "1,6"), (5, "0,2-4", "1"), (3, "0,2", "1"), (1, "0", None)],
)
def test_a_job_that_shrank_too_late_shows_only_the_indexes_that_it_has(size, completed, failed):
    job = original("started", parallelism=size, completions=size)
    status = mirror(
        job, completedIndexes="0,2-5", failedIndexes="1,6", conditions=conditions("Failed")
    ).status
    assert (status["completedIndexes"], status.get("failedIndexes")) == (completed, failed)


@pytest.mark.parametrize(("parallelism", "shown"), [(2, 1), (1, 2)])
def test_successes_fall_only_where_the_api_server_allows_it(parallelism, shown):
    job = original("started", parallelism=parallelism, completions=2, status={"succeeded": 2})
    assert mirror(job, succeeded=1, conditions=conditions("Failed")).status["succeeded"] == shown


def test_a_copy_has_nothing_that_was_generated_for_its_original():
    labels = {"app": "a", "job-name": "x", "controller-uid": "x", "batch.kubernetes.io/controller-uid": "x"}
    job = original(
        name="n" * 46 + "." + "n" * 16,
        metadata={"labels": labels},
        template=pod("p", labels=labels),
        selector={},
        ttlSecondsAfterFinished=0,
    )
    made = copy_of(job, 1, "home-id")
    assert made["spec"].keys() == {"parallelism", "suspend", "template"}
    assert made["metadata"]["labels"] == {"app": "a", HOME_LABEL: "home-id"}
    assert made["spec"]["template"]["metadata"]["labels"] == {"app": "a", ORIGINAL: job.name}
    assert made["metadata"]["name"][:-8] == "n" * 46 + "-"
    assert made["metadata"]["name"] != copy_name(job, 2)


@pytest.mark.parametrize(
    ("spec", "succeeded", "wanted"),
    [
        ({}, 0, 4),
        ({}, 1, 0),
        ({"completions": 9}, 2, 4),
        ({"completions": 9}, 7, 2),
        ({"suspend": True}, 0, 0),
    ],
)
def test_pods_wanted(spec, succeeded, wanted):
    assert pods_wanted(original(parallelism=4, status={"succeeded": succeeded}, **spec)) == wanted


def test_peers_get_only_what_home_refused_as_it_is_now():
    refused = after(original(), refuse(original(), "home", "0/3 nodes", ["home", "peer"], NOW))
    assert (is_offered(original(), "home"), is_offered(original(), "peer")) == (True, False)
    assert is_offered(refused, "peer")
    assert not is_offered(original("waiting", ticket={"refusals": {"home": "full"}}, metadata=EDITED), "peer")


def test_new_counts_are_written_once_a_minute_and_new_reasons_at_once():
    job = original("waiting", ticket={"refusals": {"home": "0/3 nodes", "removed": "full"}})
    job = after(job, refuse(job, "home", "0/3 nodes", ["home"], NOW))
    assert job.conditions["Placed"]["message"] == "home: 0/3 nodes"
    assert not refuse(job, "home", "0/4 nodes", ["home"], NOW + 59)
    assert refuse(job, "home", "0/4 nodes", ["home"], NOW + 60)
    assert refuse(job, "home", "over quota", ["home"], NOW)


def test_a_job_that_is_chosen_as_it_resumes_no_longer_shows_suspended():
    job = original("waiting", status={"conditions": conditions("Suspended")})
    assert after(job, choose(job, PEER, NOW)).conditions["Suspended"]["status"] == "False"


def test_bars():
    job = original("waiting", ticket={"setbacks": {"peer": Setback(NOW + 1, "Too slow.")}})
    assert (bar(job, PEER, NOW), bar(job, PEER, NOW + 1)) == ("Too slow. It is tried again later.", "")
    assert bar(original(), PEER._replace(namespaces=frozenset()), NOW) == "Namespace default may not use it."


def test_references_are_those_that_are_not_optional():
    def both(key, name, field="name"):
        return [{key: {field: name}}, {key: {field: "optional", "optional": True}}]

    container = {
        "env": [{"valueFrom": each} for each in both("secretKeyRef", "s1") + both("configMapKeyRef", "c1")],
        "envFrom": both("secretRef", "s2") + both("configMapRef", "c2"),
    }
    volumes = [
        *both("secret", "s3", "secretName"),
        {"projected": {"sources": both("secret", "s4") + both("configMap", "c3")}},
        {"csi": {"nodePublishSecretRef": {"name": "s5"}, "volumeAttributes": {"secret": "text"}}},
        {"azureFile": {"shareName": "share", "secretName": "s6"}},
    ]
    claims = [
        {"name": "gpu", "resourceClaimTemplateName": "t1"},
        {"name": "shared", "resourceClaimName": "x"},
    ]
    template = pod("p", initContainers=[container], volumes=volumes, resourceClaims=claims)
    assert {(each.kind, each.name) for each in references_of(original(template=template))} == {
        ("ServiceAccount", "default"),
        ("ResourceClaimTemplate", "t1"),
        *(("Secret", f"s{index}") for index in range(1, 7)),
        *(("ConfigMap", f"c{index}") for index in range(1, 4)),
    }
