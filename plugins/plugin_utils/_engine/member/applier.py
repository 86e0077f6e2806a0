"""Applies one manifest to a member, and reports its status."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from ..._api import names
from ..._api.editing import updated
from ..._api.kinds.drift import CONTESTED
from ..._api.kinds.works import Report, Work
from ..._api.objects import GroupKind, Object, ObjectKey, annotations_of, is_terminating
from ..._api.ownership import Mark
from ..._api.resources import NAMESPACE, WORK, Resource
from ..._fleet.delete import DeletionPending, RemovalHeld, remove_copy
from ..._fleet.member_connection import KindNotServed, MemberConnection
from ..._fleet.replacement import ApplyRefused, CopyUpdate
from ..._fleet.write_counts import WriteKind
from ..._interpreters.interpreter import Interpreter, InterpreterError
from ..._kube.applying import apply_object
from ..._kube.client import ONLY_IF_ABSENT, Client
from ..._kube.errors import ApiError, Conflict, NotFound
from ..._planning.member.adoption import inherited_fields, is_ours_to_take, refusal
from ..._planning.member.apply import ApplyConfiguration, apply_configuration
from ..._planning.member.diff import drift
from ..._planning.member.drift import skip_repair_condition
from ..._planning.member.replacement import OutdatedCopy
from ..._planning.member.rivals import DELETED, RepairBackoff, describe_rivalry
from ..._planning.member.work_status import (
    NOT_ON_MEMBER,
    ApplyFailure,
    has_finished,
    identifier,
    observe,
    remembered,
    unobserved,
)
from ..._planning.removal.gate import RemovalRequest
from ..._runtime.informer import Informer
from ..core.context import Context
from .diagnosis import Diagnosis
from .namespaces import create_namespace
from .storage_classes import binds_on_use

_TRIES = 4
_DELETION_POLLS = 50
_DELETION_POLL_SECONDS = 0.2


class _Refused(Exception):
    def __init__(self, failure: ApplyFailure) -> None:
        self.failure = failure


@dataclass(frozen=True, slots=True)
class ApplyResult:
    """The outcome of applying one manifest: its status, any failure, and whether the member was written to."""

    report: Report
    failure: ApplyFailure | None = None
    wrote: bool = False
    unread: str = ""
    """Why the copy's status or health could not be read."""

    @property
    def final_report(self) -> Report:
        for_good = self.failure is not None and self.failure.refused_for_good
        return updated(self.report, refused_for_good=for_good)


@dataclass
class Applier:
    """Applies one manifest in one reconcile."""

    _context: Context
    _member: MemberConnection
    _writer: Client
    _work: Work
    _manifest: Object
    _on_applied: Callable[[GroupKind], None]
    _repairs: RepairBackoff
    _diagnosis: Diagnosis
    _wrote: bool = False

    def __post_init__(self) -> None:
        self._key = ObjectKey.of(self._manifest)
        self._kind = self._key.group_kind
        self._mark = Mark(self._context.hub_id, self._work.name, self._work.origin)

    async def run(self, ordinal: int, previous: Report | None) -> ApplyResult:
        report, resource = remembered(self._work, previous), None
        try:
            resource = await self._member.resource(self._manifest["apiVersion"], self._key.kind)
            report = updated(report, identifier=identifier(ordinal, self._manifest, resource))
            if invalid := self._scope_error(resource):
                return ApplyResult(unobserved(report, invalid), self._failure("AppliedFailed", invalid, retry=False))
            cache = await self._member.informer(resource)
        except (KindNotServed, ApiError) as error:
            report = updated(report, identifier=identifier(ordinal, self._manifest, resource))
            return ApplyResult(unobserved(report, str(error)), self._failure("AppliedFailed", _cause(error)))
        failure = None
        try:
            report = updated(report, receipt=await self._converge(cache, report))
        except _Refused as refused:
            failure = refused.failure
        except (ApiError, ApplyRefused, InterpreterError) as error:
            refusal = ApplyRefused.by(error, self._kind) if isinstance(error, ApiError) else error
            for_good = isinstance(refusal, ApplyRefused) and refusal.for_good
            failure = replace(self._failure("AppliedFailed", str(refusal)), refused_for_good=for_good)
        if self._wrote and previous is None and failure is None and self._work.template:
            # The next reconcile writes the status, and can look at the new copy then.
            return ApplyResult(report, wrote=True)
        # Status is collected whether or not the apply went through.
        live = self._ours(cache)
        if live is None:
            return ApplyResult(unobserved(report, NOT_ON_MEMBER), failure, self._wrote)
        interpreter, now = self._interpreter, self._context.options.clock()
        on_use = await binds_on_use(self._member.client, live)
        counts = self._work.retain_replicas
        step = partial(observe, report, live, interpreter, count_replicas=counts, now=now, binds_on_use=bool(on_use))
        seen = await self._context.threads.call(self._kind, step, scripted=interpreter.scripted)
        report = await self._diagnosis.explained(self._member.client, self._work.name, live, seen, report)
        unread = f"{self._key}: its StorageClass is not on the member" if on_use is None else report.message
        return ApplyResult(report, failure, self._wrote, unread)

    @property
    def _interpreter(self) -> Interpreter:
        return self._context.policy_store.interpreters.of(self._manifest["apiVersion"], self._key.kind)

    def _failure(self, reason: str, cause: str, *, retry: bool = True) -> ApplyFailure:
        return ApplyFailure(reason, f"{self._key}: {cause}", retry)

    def _scope_error(self, resource: Resource) -> str:
        """A wrapper can claim a namespace for any kind, and rights in one namespace must not reach further."""
        if self._work.template is None or resource.namespaced == bool(self._key.namespace):
            return ""
        if resource.namespaced:
            return "its kind needs a namespace on this member, but its template has none"
        return "its kind is cluster-scoped on this member, but its template is in a namespace"

    def _ours(self, cache: Informer) -> Object | None:
        live = cache.get(self._key.namespace, self._key.name)
        return live if live and self._mark.is_on(live) else None

    async def _converge(self, cache: Informer, previous: Report) -> str:
        """Returns the receipt for what the member then holds."""
        live = self._ours(cache)
        if has_finished(self._work, previous) and (live is None or is_terminating(live)):
            return previous.receipt
        wanted = await self._configuration(live)
        if live and not is_terminating(live) and wanted.is_in_place(live, previous.receipt):
            return previous.receipt
        if self._work.suspended:
            raise _Refused(self._failure("Suspended", "dispatching is suspended", retry=False))
        # A cache of our own objects shows no unmanaged one. Where one was in the way before, look before writing.
        look = live is None and previous.message != ""
        for tries_left in reversed(range(_TRIES)):
            if look:
                live = await self._read_and_claim(cache, was_ours=bool(previous.receipt))
                wanted = await self._configuration(live)
            if live and (held := skip_repair_condition(wanted, live, self._work.drift, self._context.options.clock())):
                if held.holds:
                    raise _Refused(self._failure(held.reason, held.message, retry=False))
                return previous.receipt
            repaired = await self._repair_paths(cache, wanted, live, previous)
            try:
                reply = await self._apply_or_replace(cache, wanted, live)
                if repaired:
                    self._repairs.record(self._key, wanted.digest, repaired, self._context.options.clock())
                break
            except Conflict:
                if not tries_left:
                    raise
                look = True
        return (await self._configuration(reply)).receipt(reply)

    async def _configuration(self, live: Object | None) -> ApplyConfiguration:
        configure = partial(
            apply_configuration, self._manifest, live, self._mark, self._context.policy_store.interpreters
        )
        step = partial(configure, retain_replicas=self._work.retain_replicas, ignored=self._work.drift.ignored)
        return await self._context.threads.call(self._kind, step, scripted=self._interpreter.scripted)

    async def _read_and_claim(self, cache: Informer, *, was_ours: bool) -> Object | None:
        live = await self._member.client.get(cache.resource, self._key.namespace, self._key.name)
        if live is None:
            return None
        holder = Mark.named_in(live)
        rival = holder is not None and self._context.hub_cache[WORK].get(self._work.namespace, holder.work) is not None
        if holder and not rival and not self._context.options.view.is_whole:  # Its Work may be out of view.
            rival = await self._context.hub.get(WORK, self._work.namespace, holder.work) is not None
        if is_ours_to_take(live, self._mark, other_work_exists=rival):
            return live
        if why := refusal(live, self._mark, overwrite=self._work.overwrite, was_ours=was_ours):
            raise _Refused(self._failure("Conflict", why))
        metadata = {
            "resourceVersion": live["metadata"]["resourceVersion"],
            "managedFields": inherited_fields(live, self._manifest),
        }
        return await self._writer.merge_patch(
            cache.resource, self._key.namespace, self._key.name, {"metadata": metadata}
        )

    async def _repair_paths(
        self, cache: Informer, wanted: ApplyConfiguration, live: Object | None, previous: Report
    ) -> list[str]:
        """What an apply would put back, as against what it would bring anew. Raises while that has to wait."""
        sent = annotations_of(live).get(names.DIGEST_ANNOTATION) if live else previous.applied_digest
        if sent != wanted.digest and not (live is None and self._repairs.knows(self._key, wanted.digest)):
            return []
        differences = drift(wanted.body, live) if live else ()
        paths = [difference.path for difference in differences] if live else [DELETED]
        if delay := self._repairs.delay(self._key, wanted.digest, paths, self._context.options.clock()):
            # The cache drops other managers' fields.
            whole = live and await self._member.client.get(cache.resource, self._key.namespace, self._key.name)
            failure = self._failure(CONTESTED, describe_rivalry(wanted.body, whole, differences), retry=False)
            raise _Refused(replace(failure, retry_after=delay))
        return paths

    async def _apply_or_replace(self, cache: Informer, wanted: ApplyConfiguration, live: Object | None) -> Object:
        if live is None or is_terminating(live):
            return await self._apply(cache, wanted, live)
        copy = OutdatedCopy(live, self._manifest, self._work, self._mark)
        hold = self._context.options.hold_on_deletion(self._work.cluster, self._key)
        update = CopyUpdate(self._member.client, cache.resource, copy, hold)
        outcome = await update.attempt(partial(self._apply, cache, wanted, live))
        if not isinstance(outcome, RemovalRequest):
            return outcome
        try:
            await remove_copy(self._member, self._writer, outcome, self._mark, self._context.write_counts)
        except RemovalHeld as error:
            raise _Refused(ApplyFailure("Terminating", str(error))) from error
        except DeletionPending as error:
            if not await self._goes_soon(cache):
                raise _Refused(ApplyFailure("Terminating", str(error))) from error
        cache.record_deletion(live)
        self._context.write_counts.display(f"{self._key} on {self._work.cluster} is deleted and made again")
        return await self._apply(cache, await self._configuration(None), None)

    async def _goes_soon(self, cache: Informer) -> bool:
        """Orphaning takes a moment, and a short run must not end between a deletion and its replacement."""
        for _poll in range(_DELETION_POLLS):
            await asyncio.sleep(_DELETION_POLL_SECONDS)
            if await self._member.client.get(cache.resource, self._key.namespace, self._key.name) is None:
                return True
        return False

    async def _apply(self, cache: Informer, wanted: ApplyConfiguration, live: Object | None) -> Object:
        if live is None:
            precondition = ONLY_IF_ABSENT
        elif is_terminating(live):
            raise _Refused(self._failure("Terminating", "it is being deleted on the member, and is made again then"))
        else:
            # An object without our ownership label was just read, and must still be as it was read.
            exact = wanted.guarded or not self._mark.is_on(live)
            precondition = {
                name: live["metadata"][name] for name in (("uid", "resourceVersion") if exact else ("uid",))
            }
        body = {**wanted.body, "metadata": {**wanted.body["metadata"], **precondition}}
        try:
            reply = await apply_object(self._writer, cache.resource, body)
        except NotFound as error:
            if error.missing_kind != NAMESPACE.plural:
                raise
            await create_namespace(self._context, self._member, self._writer, self._key.namespace)
            reply = await apply_object(self._writer, cache.resource, body)
        if live is None or reply["metadata"]["resourceVersion"] != live["metadata"]["resourceVersion"]:
            self._wrote = True
            self._context.write_counts.count(WriteKind.APPLIED)
            self._on_applied(self._kind)
        cache.record_reply(reply)
        return reply


def _cause(error: Exception) -> str:
    return (error.detail if isinstance(error, ApiError) else "") or str(error)
