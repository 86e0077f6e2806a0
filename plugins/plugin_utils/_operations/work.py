"""Applies or deletes a standalone Work: one that a user writes, with no template and no policy."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from .._api import names
from .._api.errors import InvalidInput
from .._api.field_errors import refuse
from .._api.kinds.clusters import Cluster
from .._api.kinds.works import Work
from .._api.manifests import Manifest
from .._api.objects import Object, ObjectKey, annotations_of, dig, is_terminating, reference_to
from .._api.ownership import with_metadata
from .._api.patches import without_nulls
from .._api.resources import CLUSTER, NAMESPACE, WORK, Resource
from .._api.validation.envelope import title_of
from .._api.validation.own_kinds import validate
from .._engine import EngineStatus, Pending
from .._fleet.hub_identity import read_identity
from .._fleet.hub_queries import get_cluster
from .._fleet.karmada_guard import ensure_karmada_stopped
from .._fleet.member_credentials import MemberCredentials
from .._fleet.probe import PROBE_SECONDS
from .._kube.client import Client, retry_on_conflict
from .._kube.discovery import Discovery
from .._kube.errors import KubeError
from .._planning.member.job_ttl import has_ttl
from .._planning.state.member_status import manifest_status
from .admission.checks import Kinds, admit
from .admission.dry_run import DryRun, namespace_key
from .requests.batch import read_objects
from .requests.recorder import ChangeRecorder
from .run.health_details import ending_the_wait, health_pending
from .run.runner import Runner, RunResult, unfinished_unless

_BINDING_MARKS = {names.BINDING_NAME_ANNOTATION, names.CLUSTER_BINDING_NAME_ANNOTATION}


@dataclass(frozen=True, slots=True)
class StandaloneWork:
    hub: Client
    cluster: Object
    name: str

    @classmethod
    async def find(cls, hub: Client, cluster: str, name: str) -> Self:
        await read_identity(hub)
        await ensure_karmada_stopped(hub)
        return cls(hub, await get_cluster(hub, cluster), name)

    @property
    def member(self) -> str:
        return str(self.cluster["metadata"]["name"])

    @property
    def namespace(self) -> str:
        return names.execution_namespace(self.member)

    async def read(self) -> Object | None:
        stored = await self.hub.get(WORK, self.namespace, self.name)
        if stored and (Work.parse(stored).template or annotations_of(stored).keys() & _BINDING_MARKS):
            raise InvalidInput(
                f"The Work {self.name} on {self.member} belongs to a binding, and the engine would undo any change. "
                "Change its template with flotilla.kube.workload."
            )
        return stored

    async def checked(
        self, manifests: Sequence[Manifest], access: MemberCredentials, warn: Callable[[str], None]
    ) -> tuple[Object, ...]:
        """The manifests as the Work holds them, which is the same whether or not the member could be asked."""
        entries, errors = admit(manifests, "", _as_written)
        refuse(errors)
        bodies = tuple(without_nulls(entry.body) for entry in entries)
        for job in filter(has_ttl, bodies):
            warn(f"{ObjectKey.of(job)}: a standalone Work sends no ttlSecondsAfterFinished; use workload for that.")
        stored = await self.read()
        if stored is None or Work.parse(stored).manifests != bodies:
            try:
                refuse(await self._member_errors(manifests, access))
            except KubeError as error:
                warn(f"The manifests could not be checked on {self.member}: {error}")
        return bodies

    async def _member_errors(self, manifests: Sequence[Manifest], access: MemberCredentials) -> list[str]:
        async with Client(await access.look_up(self.hub, self.cluster), name=self.member) as client:
            async with client.deadline(PROBE_SECONDS):
                catalog = await Discovery(client).refresh()
            kinds = Kinds(self.member, catalog, manifests)
            entries, errors = admit(manifests, "", lambda obj: _in_scope(obj, kinds.exact(obj)))
            namespaces = {entry.key.namespace for entry in entries} - {""}
            wanted = [(entry.resource, entry.key) for entry in entries]
            present = await read_objects(client, wanted + [(NAMESPACE, namespace_key(name)) for name in namespaces])
            _writes, refused = await DryRun(client, entries, present).run()
        return errors + refused

    async def put(self, work: Work, recorder: ChangeRecorder) -> None:
        wanted = work.to_object()
        validate(wanted)
        if is_terminating(self.cluster):
            raise InvalidInput(f"cluster: {self.member} is leaving the fleet, and takes no Work.")

        async def attempt() -> None:
            stored = await self.read()
            if stored is None:
                await recorder.create(self.hub, WORK, wanted)
            elif is_terminating(stored):
                raise InvalidInput(f"The Work {self.name} on {self.member} is being deleted. Wait until it has gone.")
            elif Work.parse(stored) != work:
                edited = with_metadata(stored, annotations=annotations_of(wanted)) | {"spec": wanted["spec"]}
                await recorder.update(self.hub, WORK, stored, edited)

        await retry_on_conflict(attempt)

    async def delete(self, recorder: ChangeRecorder, *, preserve: bool) -> None:
        async def attempt() -> None:
            stored = await self.read()
            if stored and preserve:
                spec = {**stored["spec"], "preserveResourcesOnDeletion": True}
                stored = await recorder.update(self.hub, WORK, stored, {**stored, "spec": spec})
            await recorder.delete(self.hub, WORK, stored)

        await retry_on_conflict(attempt)

    async def dispatch(self, runner: Runner, *, present: bool, wait: bool) -> RunResult:
        """Runs the engine for this member alone."""
        options = replace(runner.options, clusters=frozenset({self.member}))
        async with replace(runner, options=options).start() as run:
            status = run.status

            def goal() -> Iterator[Pending]:
                is_dispatched = status.has_dispatched(self.member, [self.name])
                yield from unfinished_unless(is_dispatched)
                if wait:
                    unmet = self._pending(status, present=present, of_health=True)
                    yield from (
                        ending_the_wait(unmet) if present and is_dispatched and self._has_failed(status) else unmet
                    )

            unmet = await run.run_until(goal)
            reached = status.has_dispatched(self.member, [self.name])
            pending = list(self._pending(status, present=present, of_health=False))
            return run.result(reached, pending, unmet if wait else ())

    def _pending(self, status: EngineStatus, *, present: bool, of_health: bool) -> Iterator[Pending]:
        yield from status.hub_pending()
        stored = status.cached(WORK, self.namespace, self.name)
        if stored is None:
            if present and status.is_synced:
                yield Pending("NotApplied", f"the Work {self.name} was deleted meanwhile", self.member)
            return
        yield from status.member_pending(self.member)
        if status.cached(CLUSTER, "", self.member) is None:
            yield Pending("ClusterNotReady", "the member is not ready", self.member)
        work = Work.parse(stored)
        yield from status.stale_status_pending([work])
        if not present or work.terminating or not work.applied:
            said = "" if work.applied else dig(work.outcome, "message")
            reason = "NotApplied" if present else "NotRemoved"
            yield Pending(reason, said or "it waits for the member", self.member, reference_to(stored))
        elif of_health:
            yield from status.unobserved_pending([work])
            yield from self._health_problems(work, status.clusters.get(self.member))

    def _has_failed(self, status: EngineStatus) -> bool:
        stored, cluster = status.cached(WORK, self.namespace, self.name), status.clusters.get(self.member)
        if stored is None or cluster is None:
            return False
        work = Work.parse(stored)
        copies = (manifest_status(work, report.key, cluster, reachable=cluster.ready) for report in work.reports)
        return any(copy.has_failed for copy in copies) and status.has_seen(work)

    def _health_problems(self, work: Work, cluster: Cluster | None) -> Iterator[Pending]:
        for manifest in work.manifests:
            # A member that is not ready is pending by itself.
            copy = manifest_status(work, ObjectKey.of(manifest), cluster, reachable=True)
            yield from health_pending(manifest, copy, reference_to(manifest))


def _as_written(obj: Object) -> Resource:
    return Resource(obj["apiVersion"], obj["kind"], "", namespaced=bool(obj["metadata"].get("namespace")))


def _in_scope(obj: Object, resource: Resource) -> Resource:
    if resource.namespaced != bool(obj["metadata"].get("namespace")):
        problem = "is required in a Work" if resource.namespaced else "must be left out; this kind has none"
        raise InvalidInput(f"{title_of(obj)}: metadata.namespace: {problem}")
    return resource
