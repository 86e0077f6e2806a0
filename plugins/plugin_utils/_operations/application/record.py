"""Reads an Application, and writes the part of its spec that belongs to its task."""

import contextlib
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from ..._api.errors import FlotillaError, InvalidInput
from ..._api.field_errors import did_you_mean
from ..._api.kinds.applications import Application, ApplicationName, Entry
from ..._api.objects import GroupKind, Object, ObjectKey, digest, is_terminating, reference_to
from ..._api.patches import merge_diff
from ..._api.resources import APPLICATION, OVERRIDE_KINDS, OWN_KINDS
from ..._interpreters.builtin import builtin_interpreter
from ..._interpreters.interpreter import Interpreter
from ..._kube.client import Client, retry_on_conflict
from ..._kube.errors import Forbidden, NotServed
from ..._planning.state.admission import admit


class Overtaken(FlotillaError):
    """Two tasks are changing one application at once."""


async def read_application(hub: Client, name: ApplicationName) -> Application | None:
    try:
        stored = await hub.get(APPLICATION, *name)
    except NotServed as error:
        raise InvalidInput(
            f"The hub cannot hold {name.key} yet. Run flotilla.kube.hub, which installs its CRD."
        ) from error
    if stored is None:
        return None
    admission = admit(stored)
    if admission.rejection or is_terminating(stored):
        raise InvalidInput(admission.rejection.message if admission.rejection else f"{name.key} is being deleted.")
    return Application.parse(stored)


async def require_application(hub: Client, name: ApplicationName) -> Application:
    if application := await read_application(hub, name):
        return application
    raise InvalidInput(describe_missing(name, [each.name for each in await visible_applications(hub, name.namespace)]))


def describe_missing(name: ApplicationName, others: Collection[ApplicationName]) -> str:
    """A sentence that names the one of `others` that was probably meant."""
    if elsewhere := sorted(other.namespace for other in others if other.name == name.name):
        return f"{name.key} does not exist; did you mean the one in the namespace {' or '.join(elsewhere[:3])}?"
    hint = did_you_mean(name.name, (other.name for other in others if other.namespace == name.namespace))
    return f"{name.key} does not exist{hint or '.'}"


async def visible_applications(hub: Client, namespace: str) -> list[Application]:
    """All of the hub's, or else those of one namespace."""
    for scope in ("", namespace):
        with contextlib.suppress(Forbidden):
            records = (admit(stored).record for stored in await hub.list(APPLICATION, scope))
            return [record for record in records if isinstance(record, Application)]
    return []


def entry_for(stored: Object, *, shared: bool = False) -> Entry:
    """With what the engine must find in its cache before it makes a release."""
    kind = GroupKind.of(stored)
    if shared or kind in OWN_KINDS:
        return Entry(
            reference_to(stored), digest(stored["spec"]) if kind in OVERRIDE_KINDS and not shared else "", shared=shared
        )
    portable = (builtin_interpreter(kind) or Interpreter()).prune(stored)
    return Entry(reference_to(stored), digest(portable), stored["metadata"].get("generation", 0))


def in_order(entries: Iterable[Entry]) -> tuple[Entry, ...]:
    """Of two for one object, the later counts."""
    by_key: dict[ObjectKey, Entry] = {entry.key: entry for entry in entries}
    return tuple(by_key[key] for key in sorted(by_key))


async def update(hub: Client, seen: Application, change: Callable[[Application], Application]) -> Application:
    """The engine may have written since `seen`, but no other task."""

    async def attempt() -> Application:
        present = await read_application(hub, seen.name)
        if present is None or present.sequence != seen.sequence:
            raise Overtaken(f"Another task is changing {seen.key}. Run this again when that has ended.")
        patch = merge_diff(present.stored["spec"], change(present).to_object()["spec"])
        if not patch:
            return present
        guard = {"resourceVersion": present.stored["metadata"]["resourceVersion"]}
        return Application.parse(await hub.merge_patch(APPLICATION, *seen.name, {"metadata": guard, "spec": patch}))

    return await retry_on_conflict(attempt)


async def begin_storing(hub: Client, seen: Application, arriving: Iterable[Entry] = ()) -> Application:
    """From here on no release is made, and the record lists whatever a task that is killed could leave behind."""
    entries = in_order([*seen.entries, *arriving])

    def storing(present: Application) -> Application:
        return replace(present, entries=entries, rendering=seen.rendering, sequence=seen.sequence + 1, storing=True)

    if seen.stored:
        return await update(hub, seen, storing)
    return Application.parse(await hub.create(APPLICATION, storing(seen).to_object()))
