"""Stamps pod templates with a digest of their configuration, so that a change of it restarts their pods."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from ..._api import names
from ..._api.editing import only, with_value
from ..._api.errors import MISREAD
from ..._api.kinds.policies import OverridePolicy
from ..._api.objects import GroupKind, ObjectKey, digest
from ..._api.resources import CONFIG_MAP, OVERRIDE_KINDS, RESTARTABLE_KINDS, SECRET
from ..._interpreters.builtin.pods import pod_dependencies
from ..._planning.overrides import Overrides
from ..admission.checks import ApplyItem

_CONFIGURATION: tuple[GroupKind, ...] = (CONFIG_MAP.group_kind, SECRET.group_kind)


def with_config_digests(items: Sequence[ApplyItem]) -> list[ApplyItem]:
    """Only the task's own ConfigMaps and Secrets count, with those of its override policies that select them."""
    overrides = Overrides(OverridePolicy.parse(item.body) for item in items if item.key.group_kind in OVERRIDE_KINDS)
    contents = {
        item.key: [only(item.body, "data", "binaryData"), [policy.spec for policy in overrides.matching(item.body)]]
        for item in items
        if item.key.group_kind in _CONFIGURATION
    }

    def stamped(item: ApplyItem) -> ApplyItem:
        with contextlib.suppress(*MISREAD):  # Its dry run will say what is wrong with it.
            named = pod_dependencies(item.body["spec"]["template"], item.key.namespace)
            keys = (ObjectKey.from_reference(dependency.to_json()) for dependency in named)
            if used := [contents[key] for key in keys if key in contents]:
                path = ("spec", "template", "metadata", "annotations", names.CONFIG_DIGEST_ANNOTATION)
                return replace(item, body=with_value(item.body, path, digest(used)))
        return item

    return [stamped(item) if item.key.group_kind in RESTARTABLE_KINDS else item for item in items]
