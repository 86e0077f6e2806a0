"""Makes an API server a hub, or upgrades one. Every refusal comes before the first write."""

import secrets
from collections.abc import Mapping, Sequence

from ..._api import names
from ..._api.conditions import condition_holds
from ..._api.crds import CRD_LABEL, definitions
from ..._api.errors import InvalidInput
from ..._api.kinds.hubs import FORM_ANNOTATION, LOCATION, NATIVE, WRAPPED, HubIdentity, UnusableHub, is_valid_id
from ..._api.objects import Object, annotations_of, clone, dig, is_terminating, labels_of
from ..._api.ownership import with_metadata
from ..._api.resources import (
    API_SERVICE,
    BINDING,
    CLUSTER,
    CLUSTER_BINDING,
    CONFIG_MAP,
    CRD,
    HUB_API,
    NODE,
    SERVICE_ACCOUNT,
    WORK,
    WRAPPER,
    Resource,
)
from ..._fleet.hub_identity import find_identity, refuse_during_takeover
from ..._kube.client import Client, retry_on_conflict
from ..._kube.discovery import Discovery
from ..._kube.errors import NotServed
from ..accounts import rbac
from ..requests.recorder import ChangeRecorder
from ..requests.retry import poll_until
from ..requests.system_objects import ensure_system_namespaces
from .deletion_protection import install_protection
from .roles import hub_roles


async def install(
    hub: Client, recorder: ChangeRecorder, templates: str = "auto", hub_id: str | None = None
) -> HubIdentity:
    require_valid_id(hub_id)

    async def attempt() -> HubIdentity:
        installed = await installed_definitions(hub)
        stored = await find_identity(hub)
        identity = await _identity(hub, stored, hub_id, await _form(hub, templates, stored, installed))
        await rbac.check_ownership(hub, hub_roles())

        await ensure_system_namespaces(hub, recorder)
        # Before the CRDs: a reconciler stops while there may be grants that it cannot read.
        await rbac.ensure_present(hub, hub_roles(), recorder)
        for definition in definitions_for(identity.templates, HUB_API):
            await _install_definition(hub, recorder, installed.get(definition["metadata"]["name"]), definition)
        if not recorder.check_mode:
            await wait_until_served(hub, HUB_API)
        await install_protection(hub, identity.templates, recorder)
        # Last, so that a server with an identity has all the rest.
        if stored is None:
            await recorder.create(hub, CONFIG_MAP, identity.stored())
        return identity

    return await retry_on_conflict(attempt)


def definitions_for(form: str, kinds: Sequence[Resource]) -> list[Object]:
    return [
        with_metadata(crd, annotations={FORM_ANNOTATION: form} if resource == WRAPPER else {})
        for resource, crd in zip(kinds, definitions(kinds), strict=True)
    ]


def require_valid_id(hub_id: str | None) -> None:
    if hub_id is not None and not is_valid_id(hub_id):
        raise InvalidInput(f"id {hub_id!r} is not valid: use at most 63 lower-case letters, digits and hyphens.")


async def require_native(hub: Client, asked: str) -> None:
    """For a takeover, which leaves the templates where they are."""
    if asked == WRAPPED:
        raise InvalidInput("Karmada's templates are native, so takeover cannot be used with templates: wrapped.")
    if await _has_any(hub, NODE):
        raise UnusableHub("The server has Nodes, so it would itself run every template. Nothing was changed.")


async def aggregated_cluster_api(hub: Client) -> Object | None:
    """The APIService, if it leads to another server. One for a CRD does not."""
    found = await hub.get(API_SERVICE, "", "v1alpha1.cluster.karmada.io")
    return found if dig(found, "spec", "service") else None


async def installed_definitions(hub: Client) -> dict[str, Object]:
    """Our CRDs on the server, by name. Refuses a server on which someone else provides that API."""
    await refuse_during_takeover(hub)
    if await aggregated_cluster_api(hub):
        raise _karmada_refusal("its Cluster API comes from Karmada's aggregated server")
    found = {}
    for definition in definitions(HUB_API):
        name = definition["metadata"]["name"]
        if stored := await hub.get(CRD, "", name):
            if CRD_LABEL not in labels_of(stored):
                raise _karmada_refusal(f"its CRD {name} was not installed by flotilla.kube")
            found[name] = stored
    return found


def _karmada_refusal(evidence: str) -> UnusableHub:
    return UnusableHub(
        f"The server seems to belong to Karmada: {evidence}. Nothing was changed. "
        "Use another API server as the hub, or stop Karmada's controllers and set takeover: true."
    )


async def _form(hub: Client, asked: str, stored: HubIdentity | None, installed: Mapping[str, Object]) -> str:
    evidence = await _why_it_runs_workloads(hub)
    in_use = stored.templates if stored else await _form_of_remains(hub, installed, bool(evidence))
    if in_use and asked not in ("auto", in_use):
        raise InvalidInput(
            f"The hub holds {in_use} templates, and that cannot be changed: to the engine, they would all be deleted. "
            f"Nothing was changed. Give templates: {in_use}, or remove the hub with state: absent and install it anew."
        )
    form = in_use or asked
    if form == NATIVE and evidence:
        raise UnusableHub(
            f"The server has {evidence}, so it would itself run every native template. Nothing was changed. Install "
            "the hub with templates: wrapped, or on an API server that has no Nodes and no workload controllers."
        )
    return WRAPPED if form == WRAPPED or evidence else NATIVE


async def _why_it_runs_workloads(hub: Client) -> str:
    """A cluster that has scaled to no Nodes gets some as soon as a template gives it Pods."""
    if await _has_any(hub, NODE):
        return "Nodes"
    if await hub.get(SERVICE_ACCOUNT, "kube-system", "deployment-controller"):
        return "a Deployment controller (the ServiceAccount kube-system/deployment-controller)"
    return ""


async def _form_of_remains(hub: Client, installed: Mapping[str, Object], runs_workloads: bool) -> str | None:
    """That of a hub that has lost its identity, as far as what is left can tell."""
    # Release 0.1.0 gave this CRD to wrapped hubs alone, and no annotation.
    if (wrappers := installed.get(WRAPPER.crd_name)) and annotations_of(wrappers).get(FORM_ANNOTATION) != NATIVE:
        return WRAPPED
    is_used = await _has_any(hub, BINDING) or await _has_any(hub, CLUSTER_BINDING)
    return NATIVE if is_used and not runs_workloads else None


async def _identity(hub: Client, stored: HubIdentity | None, hub_id: str | None, templates: str) -> HubIdentity:
    if stored and hub_id not in (None, stored.id):
        raise InvalidInput(
            f"The hub's ID is {stored.id}, not {hub_id}. It cannot be changed, because members' objects carry it. "
            "Check that kubeconfig and context lead to the right hub."
        )
    if stored:
        return stored
    if hub_id:
        return HubIdentity(hub_id, templates)
    for resource in (CLUSTER, BINDING, CLUSTER_BINDING, WORK):
        if await _has_any(hub, resource):
            raise UnusableHub(
                f"The hub has {resource.kind} objects but no {LOCATION}, as after a partial restore. With a new ID it "
                "would not know its own objects on the members. Restore that ConfigMap, or give the option id: "
                f"it is the label {names.HUB_LABEL} of any object that the hub put on a member."
            )
    return HubIdentity(secrets.token_hex(8), templates)


async def _has_any(hub: Client, resource: Resource) -> bool:
    try:
        page = await hub.page(resource, "", {"limit": 1}, metadata_only=True)
    except NotServed:
        return False
    return bool(page.objects)


async def _install_definition(hub: Client, recorder: ChangeRecorder, stored: Object | None, definition: Object) -> None:
    if stored is None:
        await recorder.create(hub, CRD, definition)
    elif is_terminating(stored):
        raise UnusableHub(
            f"The CRD {stored['metadata']['name']} is being deleted. "
            "Finish the removal with state: absent, and then install the hub again."
        )
    elif not annotations_of(definition).items() <= annotations_of(stored).items():
        wanted = {**clone(stored), "spec": definition["spec"]}
        wanted["metadata"]["annotations"] = annotations_of(stored) | annotations_of(definition)
        await recorder.update(hub, CRD, stored, wanted)


async def wait_until_served(hub: Client, api: Sequence[Resource]) -> None:
    discovery = Discovery(hub)

    async def served() -> bool:
        catalog = await discovery.refresh()
        if not all(catalog.find(resource.api_version, resource.kind) for resource in api):
            return False
        return all(condition_holds(stored, "Established") for stored in await hub.list(CRD, labels=CRD_LABEL))

    await poll_until(served, f"the hub does not serve all its CRDs. See: kubectl describe crd -l {CRD_LABEL}")
