"""What `--diff` prints."""

from __future__ import annotations

import pytest
from ansible.plugins.callback import CallbackBase
from ansible_collections.flotilla.kube.plugins.plugin_utils._ansible.diffs import diff_entries, hub_edit, member_edit
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import reference_to
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.requests.recorder import Change
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.simulation.changes import ChangeType, MemberChange
from support.api import ref
from support.examples import config_map, deployment, on, policy


def change(cluster, before, after, action=None, **more):
    action = action or ("update" if before and after else "create" if after else "delete")
    return MemberChange(cluster, ChangeType(action), reference_to(after or before), before, after, **more)


def printed(*changes):
    text = CallbackBase()._get_diff(diff_entries(map(member_edit, changes)))  # noqa: SLF001
    return [line for line in text.splitlines() if line and not line.startswith(("@@", "--- "))]


def test_members_that_differ_elsewhere_share_a_change_and_one_with_another_change_does_not():
    def upgrade(cluster, replicas, image, **more):
        return change(cluster, deployment("s", replicas=replicas), deployment("s", "web", replicas, image), **more)

    def lines(image):
        path = ["     spec:", "       containers:", "       - name: app"]
        return [*path, "-        image: web:1", f"+        image: {image}"]

    changes = upgrade("a", 1, "web:2"), upgrade("b", 5, "web:2"), upgrade("c", 1, "x"), upgrade("d", 1, "x", delay="no")
    assert printed(*changes) == [
        *("+++ after: update Deployment s/web on a, b", *lines("web:2")),
        *("+++ after: update Deployment s/web on c", *lines("x")),
        *("+++ after: update Deployment s/web on d (later: no)", *lines("x")),
    ]


def test_objects_share_a_change_only_on_the_same_members():
    def labelled(name, cluster):
        return change(cluster, deployment("s", name), deployment("s", name, labels={"v": "2"}))

    added = [" metadata:", "   labels:", "+    v: '2'"]
    assert printed(*(labelled(name, cluster) for name, cluster in ("xa", "xb", "ya", "yb", "za"))) == [
        *("+++ after: update Deployment s/x, Deployment s/y on a, b", *added),
        *("+++ after: update Deployment s/z on a", *added),
    ]


@pytest.mark.parametrize(("odd", "shown"), [("", ""), (" ", " "), ("\t", "\t"), ("\r", "\\r"), ("\x1b[2J", "\\x1b[2J")])
def test_a_file_is_compared_line_by_line_whatever_it_holds(odd, shown):
    before, after = (config_map("s", f=f"a{odd}\n{line}\nc\n") for line in "bB")
    assert printed(change("a", before, after))[1:] == [
        " data:",
        "   f: |",
        f"     a{shown}",
        "-    b",
        "+    B",
        "     c",
    ]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (1, True, ["-spec: 1", "+spec: true"]),
        ({"a": 1}, {}, ["-spec:", "-  a: 1", "+spec: {}"]),
        ([{"name": "a"}], [{"name": "a"}, {"name": "b"}], [" spec:", "+- name: b"]),
        (
            [{"name": "a"}, {"name": "b"}],
            [{"name": "b"}, {"name": "a"}],
            [" spec:", "+- name: b", " - name: a", "-- name: b"],
        ),
        (
            [{"name": "a", "v": 1}] * 2,
            [{"name": "a", "v": 1}],
            [" spec:", " - name: a", "   v: 1", "-- name: a", "-  v: 1"],
        ),
    ],
)
def test_no_change_is_lost_in_an_excerpt(before, after, expected):
    widget = ref("example.com/v1", "Widget", "w", "s")
    assert printed(change("a", widget | {"spec": before}, widget | {"spec": after}))[1:] == expected


def test_a_new_or_deleted_object_is_shown_in_full_once():
    copies = [(cluster, deployment("s", replicas=replicas)) for cluster, replicas in zip("abc", (2, 2, 1), strict=True)]
    created = printed(*(change(cluster, None, copy) for cluster, copy in copies))
    assert created[0] == "+++ after: create Deployment s/web on a, b" and created.count("+kind: Deployment") == 1
    assert created[-4:] == ["+++ after: create Deployment s/web on c", " spec:", "-  replicas: 2", "+  replicas: 1"]
    deleted = printed(*(change(cluster, copy, None) for cluster, copy in copies))
    assert deleted[0] == "+++ after: delete Deployment s/web on a, b, c" and deleted.count("-kind: Deployment") == 1


def test_grouping_does_not_tell_whether_two_secrets_are_equal():
    def created(*values):
        secrets = (ref("v1", "Secret", "key", "s") | {"data": {"k": value}} for value in values)
        return printed(*(change(cluster, None, secret) for cluster, secret in zip("ab", secrets, strict=True)))

    assert created("b25l", "b25l") == created("b25l", "dHdv") and "b25l" not in str(created("b25l", "b25l"))


def test_what_has_no_lines_to_show_gets_a_line_of_its_own():
    web = deployment("s")
    assert printed(change("a", web, web, "release"), change("b", None, web, "update")) == [
        "release Deployment s/web on a: it stays, and the hub no longer manages it",
        "update Deployment s/web on b: the member has yet to apply its Work",
    ]


def test_a_new_application_shows_its_placement_once_and_no_bookkeeping():
    def stored(obj, **metadata):
        return hub_edit(Change("", None, obj | {"metadata": obj["metadata"] | metadata}, "create", "hub"))

    maps = config_map("s", "x"), config_map("s", "y")
    edits = [
        *(
            stored(policy(each, on("a"), name), labels={"flotilla.kube/placement": "true"})
            for name, each in zip("xy", maps, strict=True)
        ),
        stored(maps[0], annotations={"flotilla.kube/application": "s/shop"}),
        member_edit(change("a", None, maps[0])),
    ]
    placement, _template, copy = diff_entries(edits)
    assert placement["after_header"] == "create PropagationPolicy s/x, PropagationPolicy s/y on hub"
    assert copy == {"prepared": "create ConfigMap s/x on a\n"}


def test_a_shared_policy_shows_the_objects_that_it_gains():
    def shared(*names):
        selectors = [{"kind": "ConfigMap", "name": name} for name in names]
        generated = policy(config_map("s", "x"), on("a"), "shop")
        generated["metadata"]["labels"] = {"flotilla.kube/placement": "true"}
        return generated | {"spec": generated["spec"] | {"resourceSelectors": selectors}}

    (entry,) = diff_entries([hub_edit(Change("", shared("x"), shared("x", "added"), "update", "hub"))])
    assert "name: added" in entry["after"]


def test_a_new_placement_of_many_templates_is_shown_once():
    def moved(name):
        before, after = (policy(config_map("s", name), on(member), name) for member in "ab")
        for each in (before, after):
            each["metadata"]["labels"] = {"flotilla.kube/placement": "true"}
        return hub_edit(Change("", before, after, "update", "hub"))

    (entry,) = diff_entries([moved("x"), moved("y")])
    assert "resourceSelectors" not in entry["after"] and "s/x, PropagationPolicy s/y" in entry["after_header"]
