"""Health, and the status that a template gets from its members, for built-in kinds and for kinds nobody described."""

from __future__ import annotations

import copy

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import GroupKind
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.builtin import builtin_interpreter
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.interpreter import Interpreter, StatusItem

GROUPS = {
    **dict.fromkeys(("DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"), "apps"),
    "CustomResourceDefinition": "apiextensions.k8s.io",
    "Ingress": "networking.k8s.io",
    "Job": "batch",
    "PodDisruptionBudget": "policy",
}
TEMPLATE_GENERATION, MEMBER_GENERATION = 7, 2
EARLY, LATE = "2026-01-01T00:00:00Z", "2026-01-01T00:05:00Z"


def interpreter(kind):
    custom = Interpreter(("spec", "size"), ("status", "pool", "size"))
    return builtin_interpreter(GroupKind(GROUPS.get(kind, ""), kind)) or custom


def member(status, **spec):
    return {"metadata": {"name": "web", "generation": MEMBER_GENERATION}, "spec": spec, "status": status}


def merged(kind, *statuses, previous=None, current=True, **spec):
    """Members are named a, b, c. Also checks that their order is irrelevant and that nothing is changed in place."""
    template = {"metadata": {"name": "web", "generation": TEMPLATE_GENERATION}, "spec": spec, "status": previous}
    items = [
        StatusItem(name, None if status is None else interpreter(kind).reflect(member(status, **spec)), current=current)
        for name, status in zip("abc", statuses, strict=False)
    ]
    before = copy.deepcopy((template, items))
    result = interpreter(kind).aggregate(template, items)
    assert interpreter(kind).aggregate(template, items[::-1]) == result
    assert (template, items) == before
    return result


def having(*names, status="True", **fields):
    return {"conditions": [{"type": name, "status": status, **fields} for name in names]}


def verdicts(status):
    return {condition["type"]: condition["status"] for condition in status.get("conditions", ())}


UP = {"observedGeneration": 2, "replicas": 2, "updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2}


def test_a_reflected_status_says_which_generations_it_belongs_to():
    observed = member(UP)
    observed["metadata"]["annotations"] = {"resourcetemplate.karmada.io/generation": "7"}
    assert interpreter("Deployment").reflect(observed) == {**UP, "generation": 2, "resourceTemplateGeneration": 7}


@pytest.mark.parametrize(
    "kind", ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "PodDisruptionBudget", "Widget"]
)
@pytest.mark.parametrize(
    ("statuses", "current", "expected"),
    [
        ([UP, UP], True, TEMPLATE_GENERATION),
        ([UP, UP], False, 5),
        ([UP, {**UP, "observedGeneration": 1}], True, 5),
        ([UP, None], True, 5),
        ([UP, {}], True, 5),
        ([], True, 5),
    ],
)
def test_the_generation_advances_only_when_every_member_has_acted_on_it(kind, statuses, current, expected):
    assert (
        merged(kind, *statuses, previous={"observedGeneration": 5}, current=current)["observedGeneration"] == expected
    )


def test_silent_and_removed_members_stop_counting():
    both = merged("Deployment", UP, UP)
    assert both["readyReplicas"] == 4
    assert merged("Deployment", UP, None, previous=both)["readyReplicas"] == 2
    assert merged("Deployment", previous=both) == {"observedGeneration": TEMPLATE_GENERATION}


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (having("Available"), having("Available"), {"Available": "True"}),
        (having("Available"), having("Available", status="False"), {"Available": "False"}),
        (having("Available"), {}, {"Available": "Unknown"}),
        (having("Available"), None, {"Available": "Unknown"}),
        (having("Available", status="False"), None, {"Available": "False"}),
        (having("ReplicaFailure"), {}, {"ReplicaFailure": "True"}),
        (having("Stalled", status="False"), {}, {"Stalled": "False"}),
        (having("Stalled", status="False"), None, {"Stalled": "Unknown"}),
    ],
)
@pytest.mark.parametrize("kind", ["Deployment", "Widget"])
def test_good_news_must_hold_everywhere_and_bad_news_anywhere(kind, first, second, expected):
    assert verdicts(merged(kind, first, second)) == expected


def test_a_stateful_set_is_updating_while_any_member_is():
    done, updating = ({"currentRevision": current, "updateRevision": "new"} for current in ("new", "old"))
    assert updating.items() <= merged("StatefulSet", done, updating).items()
    assert done.items() <= merged("StatefulSet", done, done).items()


RUNNING = {"startTime": EARLY, "active": 1}
COMPLETE = {"startTime": EARLY, "completionTime": LATE, "succeeded": 2, **having("Complete")}
FAILED = {"startTime": LATE, "failed": 3, **having("Failed", message="too many retries")}


@pytest.mark.parametrize(
    ("statuses", "expected"),
    [
        ([], []),
        ([COMPLETE, RUNNING], []),
        ([COMPLETE, None], []),
        ([COMPLETE, COMPLETE], ["SuccessCriteriaMet", "Complete"]),
        ([FAILED, RUNNING], ["FailureTarget"]),
        ([FAILED, COMPLETE], ["FailureTarget", "Failed"]),
        ([FAILED, None], ["FailureTarget", "Failed"]),
    ],
)
def test_a_job_completes_when_all_members_have_and_fails_when_one_has(statuses, expected):
    assert list(verdicts(merged("Job", *statuses))) == expected


def test_a_finished_job_names_where_it_failed_and_never_changes_again():
    failed = merged("Job", COMPLETE, FAILED)
    assert failed["conditions"][-1]["message"] == "Failed in b: too many retries"
    assert (failed["succeeded"], failed["failed"], failed["startTime"]) == (2, 3, EARLY)
    assert merged("Job", RUNNING, previous=failed) == failed


def test_a_jobs_verdict_counts_a_pod_that_its_member_has_yet_to_count():
    ending = {"startTime": EARLY, "succeeded": 1, "uncountedTerminatedPods": {"succeeded": ["a-uid"]}}
    assert merged("Job", ending, FAILED)["succeeded"] == 2


@pytest.mark.parametrize(
    ("kind", "status", "finished"),
    [
        ("Job", COMPLETE, True),
        ("Job", FAILED, True),
        ("Job", RUNNING, False),
        ("Job", None, False),
        ("Pod", {"phase": "Failed"}, True),
        ("Pod", {"phase": "Running"}, False),
        ("Widget", COMPLETE, False),
    ],
)
def test_only_jobs_and_pods_run_to_an_end(kind, status, finished):
    assert interpreter(kind).finished(status) is finished


@pytest.mark.parametrize(
    ("kind", "phases", "expected"),
    [
        ("Pod", ["Running", "Failed"], "Failed"),
        ("Pod", ["Running", "Succeeded"], "Running"),
        ("Pod", ["Succeeded", None], "Pending"),
        ("PersistentVolumeClaim", ["Bound", "Bound"], "Bound"),
        ("PersistentVolumeClaim", ["Lost", "Pending"], "Lost"),
        ("PersistentVolumeClaim", ["Bound", None], "Pending"),
        ("PersistentVolumeClaim", [], "Pending"),
        ("PersistentVolume", ["Bound", "Available"], "Available"),
    ],
)
def test_the_worst_phase_is_the_fleets(kind, phases, expected):
    assert merged(kind, *(phase and {"phase": phase} for phase in phases))["phase"] == expected


def test_addresses_are_listed_once_and_in_order():
    first, second = ({"loadBalancer": {"ingress": [{"hostname": name} for name in names]}} for names in ("cb", "ab"))
    assert merged("Ingress", first, second) == {"loadBalancer": {"ingress": [{"hostname": name} for name in "abc"]}}


@pytest.mark.parametrize(
    ("kind", "statuses"),
    [("ConfigMap", [None]), ("Namespace", [{"phase": "Active"}]), ("CustomResourceDefinition", [{}])],
)
def test_some_templates_get_no_status(kind, statuses):
    assert merged(kind, *statuses) is None


def test_a_custom_kind_on_one_member_shows_that_members_status():
    status = {"phase": "Ready", "pool": {"size": 2}, "hosts": ["a"], **having("Ready", "Odd", message="fine")}
    assert merged("Widget", status, previous={"gone": True}) == status


def test_a_custom_kind_on_several_members_shows_sums_and_what_they_agree_on():
    first = {"phase": "Ready", "pool": {"size": 2, "tier": "gold"}, "readyReplicas": 2, "host": "a"}
    second = {"phase": "Ready", "pool": {"size": 3, "tier": "gold"}, "readyReplicas": 2, "host": "b"}
    assert merged("Widget", first, second) == {
        "phase": "Ready",
        "pool": {"size": 5, "tier": "gold"},
        "readyReplicas": 4,
    }
    assert merged("Widget", first, None) == {"pool": {"size": 2}, "readyReplicas": 2}
    assert merged("Widget", previous=first) == {}


@pytest.mark.parametrize(("seen", "expected"), [(MEMBER_GENERATION, TEMPLATE_GENERATION), (1, 5)])
def test_a_custom_kinds_conditions_count_the_templates_generations(seen, expected):
    status = merged("Widget", having("Ready", observedGeneration=seen), previous=having("Ready", observedGeneration=5))
    assert status == having("Ready", observedGeneration=expected)


def test_generations_that_a_customization_reflected_stay_off_the_template():
    item = StatusItem("a", {"phase": "Ready", "generation": 2, "resourceTemplateGeneration": 7})
    assert Interpreter().aggregate({"metadata": {}}, [item]) == {"phase": "Ready"}
