"""A refusal begins with its cause, however long the value that the server quotes."""

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import GroupKind
from ansible_collections.flotilla.kube.plugins.plugin_utils._fleet.replacement import ApplyRefused, is_immutable_change
from ansible_collections.flotilla.kube.plugins.plugin_utils._kube.messages import Request, api_error
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.admission.hub_state import is_due_to_server

IN_GO = 'core.PodSpec{Args:[]string{"a: b", "}"}, Limits:core.List(nil), ' + 'Name:"", ' * 2000 + "}"
IN_JSON = '{"args":["a: b","\\"}"],"name":"' + "x" * 20000 + '"}'


def refusal(*causes, body=None, text="the whole text"):
    details = {"causes": [dict(zip(("field", "reason", "message"), cause, strict=True)) for cause in causes]}
    status = {"kind": "Status", "message": text, "details": details}
    return api_error("east", Request("PATCH", "/apis/x", body=body), 422, status)


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        (f"Invalid value: {IN_GO}: field is immutable", "field is immutable"),
        (f"Invalid value: {IN_JSON}: field is immutable", "field is immutable"),
        ("Invalid value: -1: must be at least 0", "must be at least 0 (Invalid value: -1)"),
        ('Unsupported value: "a: b": supported values: "c"', 'supported values: "c" (Unsupported value: "a: b")'),
        (
            "Forbidden: pod updates may not change fields\n" + "- a\n" * 900,
            "Forbidden: pod updates may not change fields",
        ),
        ('Duplicate value: "http"', 'Duplicate value: "http"'),
    ],
    ids=["Go", "JSON", "short", "quoted", "diff", "value alone"],
)
def test_the_cause_comes_first(message, shown):
    assert refusal(("spec.a", "FieldValueInvalid", message)).detail == f"spec.a: {shown}"


def test_a_long_cause_hides_no_other():
    causes = [(f"spec.f{index}", "FieldValueInvalid", f"Invalid value: {IN_GO}: is wrong") for index in range(7)]
    assert refusal(*causes).detail.endswith("spec.f4: is wrong; and 2 more")


def test_an_admission_policys_denial_is_shown_whole():
    error = refusal(("", "", "denied"))
    assert (error.detail, error.causes) == ("the whole text", ())


def test_a_cause_holds_no_secret():
    body = {"kind": "Secret", "stringData": {"a": "hunter2!"}}
    assert "hunter2" not in str(refusal(("data[a]", "FieldValueInvalid", 'Invalid value: "hunter2!": no'), body=body))


DENIED = 'admission webhook "check.example.com" denied the request'


def test_a_webhook_that_gives_causes_is_named_and_its_refusal_is_the_servers_own():
    error = refusal(("spec.a", "FieldValueForbidden", "Forbidden: no"), text=f"{DENIED}: it is invalid")
    assert error.detail == f"spec.a: Forbidden: no ({DENIED})" and is_due_to_server(error)


@pytest.mark.parametrize(
    ("group", "text", "problem", "is_immutable", "for_good"),
    [
        ("apps", "", "is too low", False, True),
        ("networking.k8s.io", "", "field is immutable", True, True),
        ("apps", DENIED, "is too low", False, False),
        ("autoscaling.k8s.io", "", "is too low", True, False),
        ("example.com", DENIED, "a backup is running", False, False),
        ("example.com", DENIED, "may not change", True, False),
    ],
)
def test_who_refuses_decides_whether_recreating_or_waiting_may_help(group, text, problem, is_immutable, for_good):
    error, kind = refusal(("spec.a", "FieldValueInvalid", problem), text=text), GroupKind(group, "Thing")
    assert (is_immutable_change(error, kind), ApplyRefused.by(error, kind).for_good) == (is_immutable, for_good)
