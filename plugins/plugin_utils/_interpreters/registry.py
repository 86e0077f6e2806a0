"""Finds a kind's interpreter. For each operation: the user's Lua, a webhook, a rule of ours, or the defaults."""

import copy
import itertools
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Self

from .._api.kinds.customizations import Customization, Operation, customized_kinds
from .._api.objects import GroupKind, Object, group_of
from .builtin import builtin_interpreter
from .interpreter import Interpreter
from .lua import LuaPool
from .lua.argo_cd import ArgoScript
from .lua.script import Script
from .lua.scripted import ScriptedInterpreter
from .webhooks.calls import WebhookCall
from .webhooks.configuration import Webhook, webhooks_in
from .well_known import well_known_interpreter


class Interpreters:
    """The interpreters of all kinds. Build another when a customization or a CRD changes. That runs no script."""

    def __init__(
        self,
        customizations: Iterable[Object],
        lua: LuaPool,
        scales: Mapping[GroupKind, tuple[str, str]] = MappingProxyType({}),
        webhooks: Iterable[Webhook] = (),
    ) -> None:
        """`scales` holds a CRD's `specReplicasPath` and `statusReplicasPath`, such as `.spec.replicas`."""
        self._customizations = sorted(map(Customization.parse, customizations), key=lambda found: found.name)
        self._webhooks = sorted(webhooks, key=lambda found: (found.configuration, found.name))
        self._lua = lua
        self._scales = dict(scales)
        self._found: dict[tuple[str, str], Interpreter] = {}

    def using(self, lua: LuaPool) -> Self:
        """The same, for after their own pool has been closed."""
        other = copy.copy(self)
        other._lua, other._found = lua, {}  # noqa: SLF001
        return other

    def of(self, api_version: str, kind: str) -> Interpreter:
        if (api_version, kind) not in self._found:
            unscripted = self._unscripted(GroupKind(group_of(api_version), kind))
            if calls := self._webhook_calls(api_version, kind):
                unscripted = ScriptedInterpreter(calls, unscripted)
            scripts, argo_health = self.scripts(api_version, kind), self.argo_health(api_version, kind)
            self._found[api_version, kind] = (
                ScriptedInterpreter(scripts, unscripted, argo_health) if scripts or argo_health else unscripted
            )
        return self._found[api_version, kind]

    def retains_by_script(self, api_version: str, kind: str) -> bool:
        return Operation.Retain in {*self.scripts(api_version, kind), *self._webhook_calls(api_version, kind)}

    def scripts(self, api_version: str, kind: str) -> dict[Operation, list[Script]]:
        """Those for exactly this version of the kind, in the order of their customizations' names."""
        scripts: dict[Operation, list[Script]] = {}
        for customization in self._customizations:
            if (customization.api_version, customization.kind) == (api_version, kind):
                for operation, source in customization.scripts.items():
                    scripts.setdefault(operation, []).append(Script(customization.name, operation, source, self._lua))
        return scripts

    def argo_health(self, api_version: str, kind: str) -> ArgoScript | None:
        """An exact target comes first, then the wildcard with the most text, then the first by name."""
        matching = [each for each in self._customizations if each.has_argo_cd_health_for(api_version, kind)]
        best = max(matching, key=_specificity, default=None)
        return ArgoScript.of(best, self._lua) if best else None

    def _webhook_calls(self, api_version: str, kind: str) -> dict[Operation, list[WebhookCall]]:
        """Of the first webhook, by its configuration's name and then its own, that has a rule for each operation."""
        calls: dict[Operation, list[WebhookCall]] = {}
        for webhook, operation in itertools.product(self._webhooks, Operation):
            if webhook.answers(operation, api_version, kind):
                calls.setdefault(operation, [WebhookCall(webhook, operation)])
        return calls

    def _unscripted(self, group_kind: GroupKind) -> Interpreter:
        paths = (
            tuple(path.removeprefix(".").split(".")) if path else None for path in self._scales.get(group_kind, ())
        )
        default = Interpreter(*paths)
        return well_known_interpreter(group_kind, default) or builtin_interpreter(group_kind) or default


def reinterpreted_kinds(changed: Iterable[Object | None], kinds: Iterable[GroupKind]) -> set[GroupKind]:
    """Those of `kinds` that one of these customizations or webhook configurations may be for, in some version."""
    objects, asked = list(filter(None, changed)), set(kinds)
    webhooks = [webhook for obj in objects for webhook in webhooks_in(obj)]
    hooked = {kind for kind in asked if any(webhook.concerns(kind) for webhook in webhooks)}
    return hooked | customized_kinds(objects, asked)


def _specificity(customization: Customization) -> tuple[bool, int]:
    target = "".join(customization.group_kind)
    return "*" not in target, len(target.replace("*", ""))
