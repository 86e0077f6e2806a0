"""What we note on a copy comes from its manifest, whatever else is left to the member."""

from __future__ import annotations

import pytest
from ansible_collections.flotilla.kube.plugins.plugin_utils._api import names
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.objects import annotations_of
from ansible_collections.flotilla.kube.plugins.plugin_utils._api.ownership import Mark, with_metadata
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.builtin.access import ServiceAccount
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.lua import LuaPool
from ansible_collections.flotilla.kube.plugins.plugin_utils._interpreters.registry import Interpreters
from ansible_collections.flotilla.kube.plugins.plugin_utils._planning.member.apply import apply_configuration
from support.api import ref

ACCOUNT = ref("v1", "ServiceAccount", "web", "shop")
BEFORE = {
    names.TEMPLATE_GENERATION_ANNOTATION: "1",
    names.INCARNATION_ANNOTATION: "old",
    names.PULL_SECRETS_ANNOTATION: "first",
    names.WITHHELD_TTL_ANNOTATION: "5",
}


def keeping_annotations(_self, desired, observed):
    return desired | {"metadata": desired["metadata"] | {"annotations": annotations_of(observed)}}


@pytest.mark.parametrize("by_script", [True, False], ids=["retained", "ignored"])
def test_leaving_the_annotations_to_the_member_does_not_keep_our_old_notes(monkeypatch, by_script):
    if by_script:
        monkeypatch.setattr(ServiceAccount, "retain", keeping_annotations)
    owned = {"f:metadata": {"f:annotations": {f"f:{name}": {} for name in BEFORE}}, "f:imagePullSecrets": {}}
    entry = {"manager": names.FIELD_MANAGER, "operation": "Apply", "fieldsV1": owned}
    metadata = ACCOUNT["metadata"] | {"annotations": BEFORE, "managedFields": [entry]}
    live = ACCOUNT | {"metadata": metadata, "imagePullSecrets": [{"name": "first"}]}
    subject = {names.TEMPLATE_GENERATION_ANNOTATION: "2", names.INCARNATION_ANNOTATION: "new"}
    manifest = with_metadata(ACCOUNT, annotations=subject) | {"imagePullSecrets": [{"name": "second"}]}

    ignored = () if by_script else ["/metadata/annotations"]
    interpreters = Interpreters((), LuaPool())
    wanted = apply_configuration(
        manifest, live, Mark("hub", "work"), interpreters, retain_replicas=False, ignored=ignored
    )

    notes = {name: value for name, value in annotations_of(wanted.body).items() if name in BEFORE}
    assert notes == subject | {names.PULL_SECRETS_ANNOTATION: "second"}
