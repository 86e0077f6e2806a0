"""Strict dry runs of many objects on one server, some of which need what the same task has yet to create."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..._api.definitions import defined_kind
from ..._api.editing import without
from ..._api.field_errors import refusal
from ..._api.kind_order import ApplyOrder
from ..._api.kinds.wrappers import is_wrapped
from ..._api.objects import GroupKind, Object, ObjectKey, digest
from ..._api.patches import same
from ..._api.resources import NAMESPACE
from ..._api.validation.openapi import structural_errors
from ..._api.validation.own_kinds import with_defaults
from ..._kube.applying import apply_object
from ..._kube.client import ONLY_IF_ABSENT, Client
from ..._kube.errors import ApiError, Conflict, Forbidden, Invalid, NotFound, NotServed, TooLarge, Unauthorized
from ..._planning.selection.generated_policy import is_generated
from ..requests.batch import gather_or_cancel
from .checks import ApplyItem, defined_resources

# Objects whose namespace does not exist yet are tried in this one, under a name that nothing there has.
FALLBACK_NAMESPACE = "default"
_BOOKKEEPING = ("resourceVersion", "generation", "managedFields")


@dataclass(frozen=True, slots=True)
class PlannedWrite:
    """An object before and after its write, as a dry run predicts it."""

    item: ApplyItem
    before: Object | None = field(repr=False)
    after: Object = field(repr=False)
    """As the server would store it; as it was given where the server could not be asked."""
    verified: bool = True
    """False where the dry run has to wait until the namespaces and CRDs are stored."""

    @property
    def is_needed(self) -> bool:
        if self.before is None or is_wrapped(self.before) != is_wrapped(self.after):
            return True
        return not same(_content(self.before), _content(self.after))


def _content(obj: Object) -> Object:
    return {**obj, "metadata": without(obj["metadata"], *_BOOKKEEPING), "status": None}


class DryRun:
    """Dry-runs `items` on one server. `present` holds those of them, and of their namespaces, that exist."""

    def __init__(self, client: Client, items: Sequence[ApplyItem], present: Mapping[ObjectKey, Object]) -> None:
        self._client = client
        self._items = items
        self._present = present
        self._upcoming = [
            item.key for item in items if item.order is ApplyOrder.PREREQUISITE and item.key not in present
        ]
        # By the kind that each defines; None for one that the server refused.
        self._new_definitions: dict[GroupKind, Object | None] = {}

    async def run(self) -> tuple[list[PlannedWrite], list[str]]:
        """A write for each item that passed, and the errors of the others."""
        definitions = [item for item in self._items if item.order is ApplyOrder.DEFINITION]
        first = await gather_or_cancel(self._check, definitions)
        for item, outcome in zip(definitions, first, strict=True):
            if isinstance(outcome, PlannedWrite) and outcome.is_needed:
                self._new_definitions[defined_kind(outcome.after)] = outcome.after
            elif isinstance(outcome, str):
                self._new_definitions |= dict.fromkeys(each.group_kind for each in defined_resources(item.body))
        others = (item for item in self._items if item.order is not ApplyOrder.DEFINITION)
        outcomes = first + await gather_or_cancel(self._check, others)
        errors = [outcome for outcome in outcomes if isinstance(outcome, str)]
        return [outcome for outcome in outcomes if isinstance(outcome, PlannedWrite)], errors

    async def _check(self, item: ApplyItem) -> PlannedWrite | str:
        before, kind = self._present.get(item.key), item.resource.group_kind
        unverified = PlannedWrite(item, before, item.body, verified=False)
        if kind in self._new_definitions:
            crd = self._new_definitions[kind]
            errors = structural_errors(item.body, crd) if crd else []
            return str(refusal(str(item), errors)) if errors else unverified
        namespace_missing = bool(item.key.namespace) and namespace_key(item.key.namespace) not in self._present
        if not item.is_template and (predicted := _predicted(item, before, namespace_missing)):
            return predicted
        try:
            return PlannedWrite(item, before, await self._dry_run(item, namespace_missing))
        except Unauthorized:
            raise
        except ApiError as error:
            return self._after_refusal(unverified, error, namespace_missing)

    def _after_refusal(self, unverified: PlannedWrite, error: ApiError, namespace_missing: bool) -> PlannedWrite | str:
        item = unverified.item
        if not isinstance(error, Invalid | TooLarge) and self._is_premature(item, error, namespace_missing):
            return unverified
        return describe_rejection(item, error)

    async def _dry_run(self, item: ApplyItem, namespace_missing: bool) -> Object:
        if namespace_missing:
            return await self._dry_run_as_new(item, FALLBACK_NAMESPACE)
        return await dry_run_item(self._client, item)

    def _is_premature(self, item: ApplyItem, error: ApiError, namespace_missing: bool) -> bool:
        """Admission may look for a Role or a ServiceAccount of this task. The fields have been checked by then."""
        if namespace_missing and isinstance(error, Forbidden | NotFound):
            return True
        others = (key for key in self._upcoming if key.kind != item.key.kind)  # Any error may name the item's own kind.
        return any(names_object(error, key) for key in others)

    async def _dry_run_as_new(self, item: ApplyItem, namespace: str) -> Object:
        key, metadata = item.key, item.body["metadata"]

        async def dry_run_named(name: str) -> Object:
            moved = {**item.body, "metadata": metadata | ONLY_IF_ABSENT | {"namespace": namespace, "name": name}}
            return await apply_object(self._client, item.resource, moved, dry_run=True, strict=True)

        try:
            reply = await dry_run_named(key.name)
        except Conflict:
            reply = await dry_run_named(f"x{digest(list(key))}")
        return {**reply, "metadata": reply["metadata"] | {"namespace": key.namespace, "name": key.name}}


def _predicted(item: ApplyItem, before: Object | None, namespace_missing: bool) -> PlannedWrite | None:
    """Our own kinds were validated here, which spares a dry run for each of hundreds of generated policies."""
    stored = with_defaults(item.body)
    if before is None:
        return PlannedWrite(item, None, stored) if namespace_missing or is_generated(stored) else None
    is_current = is_generated(stored) and is_generated(before) and same(before["spec"], stored["spec"])
    return PlannedWrite(item, before, before) if is_current else None


async def dry_run_item(client: Client, item: ApplyItem) -> Object:
    return await apply_object(client, item.resource, item.body, dry_run=True, strict=True)


def names_object(error: ApiError, key: ObjectKey) -> bool:
    return key.name in error.detail and key.kind.lower() in error.detail.lower()


def describe_rejection(item: ApplyItem, error: ApiError) -> str:
    return f"{item}: {error if isinstance(error, NotServed) else error.detail}"


def namespace_key(name: str) -> ObjectKey:
    return ObjectKey(*NAMESPACE.group_kind, "", name)
