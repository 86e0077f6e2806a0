"""Plans where each workload would go and why, from files alone or on top of what a hub holds."""

import asyncio
from collections.abc import Collection, Container, Iterable, Iterator, Sequence

from .._api.errors import MISREAD, InvalidInput
from .._api.field_errors import refuse
from .._api.kinds.applications import Application
from .._api.kinds.hubs import HubIdentity, is_system_namespace
from .._api.kinds.wrappers import as_wrapped
from .._api.manifests import Manifest
from .._api.objects import GroupKind, Object, ObjectKey
from .._api.patches import is_part_of
from .._api.resources import Resource
from .._api.scopes import cluster_scoped_kinds
from .._api.validation.envelope import title_of
from .._api.validation.own_kinds import validate, with_defaults
from .._fleet.hub_identity import read_hub_or_karmada_identity
from .._fleet.hub_view import choose_view, widest_view
from .._fleet.member_credentials import MemberCredentials
from .._interpreters.builtin import builtin_interpreter
from .._interpreters.interpreter import InterpreterError
from .._kube.client import Client
from .._kube.discovery import Discovery
from .._planning.selection.policies import exclusion_reason, governing_namespace, why_out_of_reach
from .admission.checks import admit, in_scope
from .application.release import ReleaseOptions, prepare_release
from .member_dry_run import dry_run_on_members
from .preview import Preview, preview, preview_of
from .snapshot import read_hub_or_karmada
from .storage.hub_effects import effect_of
from .workload.apply import prepare

_DEFAULT_NAMESPACE = "default"
_NO_PLAN = "Nothing was planned."


def plan_offline(
    manifests: Sequence[Manifest],
    namespace: str | None = None,
    system_namespaces: Sequence[str] = (),
    drill: str | None = None,
) -> Preview:
    """Blocks, and may run Lua."""
    objects = _admitted(manifests, namespace)
    hub = HubIdentity("offline", system_namespaces=tuple(system_namespaces))
    found = Preview.of({key: _as_stored_on(hub, obj) for key, obj in objects.items()}, drill=drill)
    if found.failures:
        refuse(
            list(_interpreter_errors(manifests)) or [f"{key}: {why}" for key, why in found.failures.items()], _NO_PLAN
        )
    return found.about([*objects, *found.outcomes])


def unreached_namespaces(manifests: Iterable[Manifest], namespace: str | None, allowed: Container[str]) -> list[str]:
    """The system namespaces whose templates an offline plan leaves out."""
    named = {namespace or "", *(governing_namespace(ObjectKey.of(manifest.body)) for manifest in manifests)}
    return sorted(name for name in named if is_system_namespace(name) and name not in allowed)


def _as_stored_on(hub: HubIdentity, obj: Object) -> Object:
    """Wrapped where `workload` would wrap it, since that decides what can select it and what members get."""
    needs_wrapper = (effect_of(obj) or exclusion_reason(obj)) and not why_out_of_reach(obj, hub)
    return as_wrapped(obj) if needs_wrapper else with_defaults(obj)


async def plan_on_hub(
    hub: Client,
    manifests: Sequence[Manifest],
    namespace: str | None = None,
    access: MemberCredentials | None = None,
    drill: str | None = None,
) -> Preview:
    """Manifests are checked as `workload` checks them, and then only what concerns them or would change is kept."""
    if (await read_hub_or_karmada_identity(hub)).is_karmada:
        return await _plan_on_karmada(hub, manifests, namespace, drill)
    access = access or MemberCredentials()
    if not manifests:
        view = await widest_view(hub, namespace)
        return await dry_run_on_members(hub, access, await preview(hub, view=view, drill=drill, access=access))
    apply_plan = await prepare(hub, manifests, namespace or _DEFAULT_NAMESPACE, None, access)
    view = await choose_view(hub, (write.item.key.namespace for write in apply_plan.writes))
    given = {write.item.key for write in apply_plan.writes}
    whole = await preview(
        hub, apply_plan.foreseen, apply_plan.deleted, view=view, drill=drill, access=access, measured=given
    )
    concerned = whole.about(_affected(whole, given))
    return await dry_run_on_members(hub, access, concerned)


async def plan_release(
    hub: Client,
    stored: Application,
    manifests: Sequence[Manifest],
    access: MemberCredentials,
    options: ReleaseOptions,
    drill: str | None = None,
) -> Preview:
    """As `plan_on_hub`, for a task with a name."""
    release = await prepare_release(hub, stored, manifests, None, access, options)
    view = await choose_view(hub, (key.namespace for key in release.keys))
    given = set(release.keys)
    whole = await preview(hub, release.foreseen, release.deleted, view=view, drill=drill, access=access, measured=given)
    return await dry_run_on_members(hub, access, whole.about(_affected(whole, given)))


async def _plan_on_karmada(
    hub: Client, manifests: Sequence[Manifest], namespace: str | None, drill: str | None
) -> Preview:
    """Not even a dry run is sent, so the manifests get no server's defaults. One that adds nothing is as stored."""
    catalog = await Discovery(hub).refresh()
    given = _admitted(manifests, namespace, {each.group_kind for each in catalog.resources if not each.namespaced})
    refuse(list(_interpreter_errors(manifests)), _NO_PLAN)
    hub_snapshot = await read_hub_or_karmada(hub, {key.group_kind for key in given}, list(given.values()))
    changed = [obj for key, obj in given.items() if not is_part_of(obj, hub_snapshot.objects.get(key))]
    whole = await asyncio.to_thread(preview_of, hub_snapshot, changed, drill=drill)
    return whole.about(_affected(whole, given)) if given else whole


def _admitted(
    manifests: Sequence[Manifest], namespace: str | None, known_unscoped: Iterable[GroupKind] = ()
) -> dict[ObjectKey, Object]:
    unscoped = {*known_unscoped, *cluster_scoped_kinds(manifest.body for manifest in manifests)}
    namespace = namespace or _DEFAULT_NAMESPACE

    def locate(obj: Object) -> Resource:
        namespaced = GroupKind.of(obj) not in unscoped
        validate(in_scope(obj, namespace if namespaced else None))
        return Resource(obj["apiVersion"], obj["kind"], "", namespaced)

    items, errors = admit(manifests, namespace, locate, keep_status=True)
    refuse(errors, _NO_PLAN)
    return {item.key: item.body for item in items}


def _interpreter_errors(manifests: Sequence[Manifest]) -> Iterator[str]:
    """Names the templates that their built-in interpreters cannot read."""
    for manifest in manifests:
        obj = manifest.body
        interpreter = builtin_interpreter(GroupKind.of(obj))
        if interpreter is None:
            continue
        try:
            for read in (interpreter.prune, interpreter.replicas, interpreter.dependencies):
                read(obj)
        except InvalidInput as error:
            yield f"{manifest.source}: {title_of(obj)}: {error}"
        except InterpreterError as error:
            yield f"{manifest.source}: {error}"
        except MISREAD:
            yield f"{manifest.source}: {title_of(obj)}: does not fit the schema of its kind; plan on a hub to see why"


def _affected(whole: Preview, given: Collection[ObjectKey]) -> Iterator[ObjectKey]:
    yield from given
    yield from (change.key for change in whole.changes)
    for key, outcome in whole.outcomes.items():
        claim = outcome.last.binding.claim
        if key in given or (claim and claim.key in given):
            yield key
