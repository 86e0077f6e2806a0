"""The pure parts of an audit: what counts as drift, and as a residual."""

from __future__ import annotations

import json

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._ansible.audit_result import repair_diff, repair_result
from ansible_collections.flotilla.kube.plugins.plugin_utils._api import names
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.bindings import Binding, Eviction
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.works import Work
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import GroupKind, ObjectKey, reference_to
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.ownership import Mark
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.audit.finding import (
    Finding,
    FindingType,
    Subject,
    still_standing,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.audit.member_scan import MemberScan
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.audit.residuals import untracked_among
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.member.diff import drift, status_differences
from support.api import ref

THING = ref("example.com/v1", "Thing", "one", "shop")
MARK = Mark("hub", names.unique_name(ObjectKey.of(THING)))
APP = 'k:{"name":"app"}'


def applied(obj, fields=None, digest="1", mark=MARK):
    marked = mark.put_on(obj, digest)
    entry = {"manager": names.FIELD_MANAGER, "operation": "Apply", "fieldsV1": fields or {}}
    return {**marked, "metadata": {**marked["metadata"], "uid": "u", "managedFields": [entry]}}


def drifted(sent, live, owned, digest="1"):
    found = drift(MARK.put_on(THING | {"spec": sent}, "1"), applied(THING | {"spec": live}, {"f:spec": owned}, digest))
    return [(difference.path, difference.expected, difference.actual) for difference in found]


@pytest.mark.parametrize(
    ("sent", "live", "owned"),
    [
        pytest.param({"a": 1}, {"a": 1, "b": 2}, {"f:a": {}}, id="a field of the member's own"),
        pytest.param({"image": "web"}, {"image": "mirror/web"}, {"f:image": {}}, id="a webhook's rewriting"),
        pytest.param({"limits": {"cpu": 0.5}}, {"limits": {"cpu": "500m"}}, {}, id="a quantity's spelling"),
        pytest.param({"paused": False, "args": []}, {}, {}, id="a dropped zero"),
        pytest.param(
            {"containers": [{"name": "app"}]},
            {"containers": [{"name": "sidecar"}, {"name": "app", "tty": True}]},
            {"f:containers": {APP: {"f:name": {}}}},
            id="an injected item",
        ),
        pytest.param(
            {"ports": [{"port": 80}]},
            {"ports": [{"port": 80, "protocol": "TCP"}]},
            {"f:ports": {'k:{"port":80,"protocol":"TCP"}': {"f:port": {}}}},
            id="a defaulted key",
        ),
    ],
)
def test_what_the_member_does_by_itself_is_no_drift(sent, live, owned):
    assert drifted(sent, live, owned) == []


@pytest.mark.parametrize(
    ("sent", "live", "owned", "expected"),
    [
        ({"a": 1}, {"a": 2}, {}, ("spec.a", 1, 2)),
        ({"a.b/c": "x"}, {}, {}, ('spec["a.b/c"]', "x", None)),
        ({"version": "1.10"}, {"version": "1.1"}, {}, ("spec.version", "1.10", "1.1")),
        ({"args": ["a"]}, {"args": ["a", "b"]}, {}, ("spec.args", ["a"], ["a", "b"])),
        (
            {"a": 1, "nodeSelector": {"x": "1"}},
            {"a": 1, "nodeSelector": {"x": "1", "y": "2"}},
            {"f:a": {}},
            ("spec.nodeSelector", {"x": "1"}, {"x": "1", "y": "2"}),
        ),
        (
            {"containers": [{"name": "app", "image": "web:1"}]},
            {"containers": [{"name": "sidecar"}, {"name": "app", "image": "web:2"}]},
            {"f:containers": {APP: {"f:name": {}}}},
            ("spec.containers[name=app].image", "web:1", "web:2"),
        ),
    ],
)
def test_an_edit_is_shown_with_its_path_and_both_values(sent, live, owned, expected):
    assert drifted(sent, live, owned) == [expected]


def test_owning_a_field_excuses_nothing_in_a_copy_of_another_version():
    assert drifted({"a": 2}, {"a": 1}, {"f:a": {}}, digest="0") == [("spec.a", 2, 1)]


@pytest.mark.parametrize(
    "live", [{}, {"inner": {"kind": "Secret"}}, {"inner": {"kind": "Secret", "data": {"k": "second"}}}]
)
def test_a_secret_inside_another_object_is_masked(live):
    found = drifted({"inner": {"kind": "Secret", "data": {"k": "first"}}}, live, {})
    assert found and "first" not in str(found) and "second" not in str(found)


def test_a_status_differs_by_what_is_gone_but_not_by_a_dropped_zero():
    found = status_differences({"ready": 0, "balancer": {}}, {"phase": "Old"})
    assert [difference.to_json() for difference in found] == [
        {"path": "status.phase", "expected": None, "actual": "Old"}
    ]


def binding(**fields):
    return Binding("one-thing", reference_to(THING), **fields)


@pytest.mark.parametrize(
    ("record", "has_template", "is_residual"),
    [
        pytest.param(None, False, True, id="the hub knows nothing"),
        pytest.param(None, True, False, id="a template without its binding"),
        pytest.param(binding(clusters={"east": 1}), False, False, id="a deletion that is held"),
        pytest.param(binding(template_deleted=True), False, True, id="a deleted template"),
        pytest.param(binding(template_deleted=True), True, False, id="a template that is back"),
        pytest.param(binding(clusters={"east": 1}), True, False, id="wanted here"),
        pytest.param(binding(clusters={"west": 1}), True, True, id="moved away"),
        pytest.param(binding(), True, False, id="with nowhere else to be"),
        pytest.param(
            binding(clusters={"west": 1}, evictions=(Eviction("east", "Gracefully", "", "", ""),)),
            True,
            False,
            id="awaiting its successor",
        ),
    ],
)
def test_an_untracked_object_is_a_residual_only_when_the_hub_no_longer_manages_it(record, has_template, is_residual):
    (untracked,) = untracked_among([applied(THING)], [], "east", "hub")
    assert untracked.is_residual(record, has_template=has_template) is is_residual


def test_a_clone_that_kept_even_its_managed_fields_is_no_stray():
    work = Work("east", MARK.work, (THING,), template=reference_to(THING))
    clone = applied(ref("example.com/v1", "Thing", "clone", "shop"))
    assert untracked_among([applied(THING), clone], [work], "east", "hub") == []


def test_a_cluster_wide_object_belongs_to_a_work_that_gives_it_a_namespace():
    work = Work("east", "by-hand", (THING,), stored={"metadata": {}})
    live = applied(ref("example.com/v1", "Thing", "one"), mark=Mark("hub", "by-hand"))
    assert untracked_among([live], [work], "east", "hub") == []


def test_what_could_not_be_listed_is_not_taken_for_absent():
    secrets, things = GroupKind("", "Secret"), GroupKind.of(THING)
    member_scan = MemberScan(unread_kinds={secrets: "forbidden"}, unread_groups=frozenset({things.group}))
    assert member_scan.shows(GroupKind("", "ConfigMap"))
    assert not member_scan.shows(secrets) and not member_scan.shows(things)
    assert (
        "Secret could not be listed: forbidden" in member_scan.scan_errors and things.group in member_scan.scan_errors
    )


@pytest.mark.parametrize(
    ("earlier", "now", "stands"),
    [
        (("Missing", "gone", True), ("Missing", "gone", True), True),
        (("Drifted", "one field", True), ("Drifted", "another", True), False),
        (("Drifted", "only reported", False), ("Drifted", "only reported, and changed again", False), True),
        (("Missing", "gone", True), ("Residual", "passing", False), False),
        (("Unreachable", "refused", False), ("Unreachable", "timed out", False), True),
        (("Missing", "gone", True), ("Unreachable", "timed out", False), True),
        (("Unreachable", "refused", False), ("Missing", "gone", True), True),
    ],
)
def test_a_second_look_excuses_only_what_a_reconciler_may_be_busy_with(earlier, now, stands):
    def look(kind, message, converges):
        return [Finding(FindingType(kind), "east", Subject.of(THING), message, self_healing=converges)]

    assert still_standing(look(*earlier), look(*now)) == (look(*now) if stands else [])


def test_an_unreachable_member_is_named_once():
    cluster = Subject.of(ref("cluster.karmada.io/v1alpha1", "Cluster", "east"))
    finding = Finding(FindingType.UNREACHABLE, "east", cluster, "east: GET /readyz failed")
    assert str(finding) == "Unreachable: Cluster east: GET /readyz failed"


def test_a_long_result_is_cut_and_keeps_its_count():
    findings = [Finding(FindingType.MISSING, "east", Subject.of(THING), "x" * 300)] * 10_000
    result = repair_result(findings, []) | {"diff": repair_diff(findings)}
    assert result["repaired"] and result["repaired_count"] == 10_000
    assert len(json.dumps(result)) < 150_000
