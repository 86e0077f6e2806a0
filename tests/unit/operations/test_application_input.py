"""Mistakes in what a task says of an application."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api import names
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.kinds.applications import ApplicationName
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.application.annotations import (
    annotation_problems,
)
from ansible_collections.flotilla.kube.plugins.plugin_utils._operations.application.record import describe_missing


def problems(**metadata):
    return list(annotation_problems({"metadata": metadata}, {"ams-1", "fra-1"}))


@pytest.mark.parametrize(
    ("name", "value", "problem"),
    [
        ("flotilla.kube/prun", "false", "did you mean flotilla.kube/prune?"),
        ("flotila.kube/prune", "false", "did you mean flotilla.kube/prune?"),
        ("flotilla.kube/Prune", "false", "did you mean flotilla.kube/prune?"),
        ("flotilla.kube/waves", "1", "did you mean flotilla.kube/wave?"),
        ("flotilla.kube/only_on", "ams-1", "did you mean flotilla.kube/only-on?"),
        ("flotilla.kube/re-create", "true", "did you mean flotilla.kube/recreate?"),
        ("flotilla.kube/only-on", "fra-1, ams1", "no member is named ams1; did you mean ams-1?"),
        ("flotilla.kube/only-on", "ams-1,", "must name members"),
        ("flotilla.kube/prune", "no", 'must be "true" or "false"'),
        ("flotilla.kube/wave", "first", "must be a whole number"),
        ("argocd.argoproj.io/sync-wave", str(2**31), "must be a whole number"),
    ],
)
def test_a_mistake_in_an_annotation_is_named(name, value, problem):
    [found] = problems(annotations={name: value})
    assert problem in found


def test_a_label_does_not_pass_for_the_annotation():
    assert problems(labels={names.PRUNE_ANNOTATION: "false"}) == [
        "the label flotilla.kube/prune has no effect; give the annotation flotilla.kube/prune"
    ]


def test_no_other_name_is_taken_for_a_mistake():
    valid = {"only-on": "ams-1, fra-1", "prune": "false", "recreate": "true", "wave": "-1"}
    directives = {f"flotilla.kube/{name}": value for name, value in valid.items()}
    ours = {value for name, value in vars(names).items() if name.endswith(("_ANNOTATION", "_LABEL"))}
    theirs = {"kustomize.toolkit.fluxcd.io/prune", "example.com/wave", "prune", "sandbox.flotilla.kube/phase"}
    others = dict.fromkeys((ours | theirs) - directives.keys(), "1")
    assert problems(annotations=others | directives, labels=others) == []


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("default/web", "; did you mean the one in the namespace shop or test?"),
        ("shop/webb", "; did you mean web?"),
        ("default/webb", "."),
    ],
)
def test_a_missing_application_points_to_the_one_that_was_meant(name, ending):
    others = [ApplicationName("test", "web"), ApplicationName("shop", "web")]
    assert describe_missing(ApplicationName.parse(name), others) == f"Application {name} does not exist{ending}"
