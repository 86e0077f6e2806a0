"""Builds, applies and deletes the ServiceAccounts, roles and Deployments that a reconciler needs."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from ..._api import names, resources
from ..._api.errors import InvalidInput
from ..._api.objects import Object, ObjectKey, annotations_of, labels_of
from ..._api.resources import CLUSTER_ROLE_BINDING, Resource
from ..._kube.client import Client
from ..requests.recorder import ChangeRecorder

RBAC = "rbac.authorization.k8s.io"
DEPLOYMENT = Resource("apps/v1", "Deployment", "deployments", True)
ROLE = Resource(f"{RBAC}/v1", "Role", "roles", True)
ROLE_BINDING = Resource(f"{RBAC}/v1", "RoleBinding", "rolebindings", True)
CLUSTER_ROLE = Resource(f"{RBAC}/v1", "ClusterRole", "clusterroles", False)

READ = ("get", "list", "watch")

_RESOURCES = {
    resource.kind: resource
    for resource in (
        *(resources.SECRET, resources.SERVICE_ACCOUNT, DEPLOYMENT),
        *(ROLE, ROLE_BINDING, CLUSTER_ROLE, CLUSTER_ROLE_BINDING),
        *(resources.ADMISSION_POLICY, resources.ADMISSION_POLICY_BINDING),
    )
}
_MANAGED_BY = "app.kubernetes.io/managed-by"
MANAGED_LABELS = {_MANAGED_BY: names.FIELD_MANAGER}
_MARKS = (names.SERVED_HUB_ANNOTATION, names.PODS_ANNOTATION)


def blank(resource: Resource, name: str, namespace: str = "") -> Object:
    return resource.new(name, namespace, labels=dict(MANAGED_LABELS))


def rule(resource: Resource, verbs: Sequence[str], *, only: str = "", subresource: str = "") -> Object:
    plural = f"{resource.plural}/{subresource}" if subresource else resource.plural
    named = {"resourceNames": [only]} if only else {}
    return {"apiGroups": [resource.group_kind.group], "resources": [plural], **named, "verbs": list(verbs)}


def own_token_rule(account: Object) -> Object:
    """Lets an account renew its own token."""
    return rule(resources.SERVICE_ACCOUNT, ["create"], only=account["metadata"]["name"], subresource="token")


def grant(account: Object, name: str, rules: Mapping[str, Sequence[Object]]) -> list[Object]:
    """A role and its binding for each namespace in `rules`, where "" stands for the whole cluster."""
    objects = []
    for namespace, listed in rules.items():
        role = {**blank(ROLE if namespace else CLUSTER_ROLE, name, namespace), "rules": list(listed)}
        objects += [role, role_binding(account, name, role)]
    return objects


def role_binding(account: Object, name: str, role: Object) -> Object:
    """`account` is a ServiceAccount, or a subject as RBAC names it."""
    namespace = role["metadata"].get("namespace", "")
    subject = (
        {"kind": account["kind"], **{part: account["metadata"][part] for part in ("name", "namespace")}}
        if "metadata" in account
        else account
    )
    return {
        **blank(ROLE_BINDING if namespace else CLUSTER_ROLE_BINDING, name, namespace),
        "roleRef": {"apiGroup": RBAC, "kind": role["kind"], "name": role["metadata"]["name"]},
        "subjects": [subject],
    }


async def read(client: Client, obj: Object) -> Object | None:
    key = ObjectKey.of(obj)
    return await client.get(_RESOURCES[key.kind], key.namespace, key.name)


async def check_ownership(client: Client, objects: Sequence[Object]) -> None:
    """An object of the same name would otherwise be overwritten, labelled as ours, and deleted later."""
    for wanted in objects:
        stored = await read(client, wanted)
        if stored and not _is_ours(stored):
            raise InvalidInput(
                f"{ObjectKey.of(stored)} on {client.name} was not made by flotilla.kube, and is not overwritten. "
                f"Choose another name, or hand it over with the label {_MANAGED_BY}={names.FIELD_MANAGER}."
            )
    if taken := await held_by_another(client, objects):
        raise InvalidInput(f"Nothing was written; choose another name. {taken}")


async def held_by_another(client: Client, objects: Iterable[Object]) -> str:
    """A message about those that belong to another reconciler of the same name; "" if there are none."""
    marks = {}
    for wanted in objects:
        if (stored := await read(client, wanted)) and (mark := _contradicted_mark(stored, wanted)):
            marks[str(ObjectKey.of(stored))] = mark
    if not marks:
        return ""
    return (
        f"On {client.name}, another reconciler of this name has {', '.join(marks)}. "
        f"If that one is gone, remove their annotation {' and '.join(sorted(set(marks.values())))}."
    )


async def ensure_present(client: Client, objects: Iterable[Object], recorder: ChangeRecorder) -> None:
    """Call `check_ownership` first."""
    for wanted in objects:
        resource, stored = _RESOURCES[wanted["kind"]], await read(client, wanted)
        after = await client.apply(resource, wanted, dry_run=True, strict=True) if stored else wanted
        if stored and _content(after) == _content(stored):
            continue
        if not recorder.check_mode:
            await client.apply(resource, wanted, strict=True)
        recorder.record(client, stored, after)


async def ensure_absent(client: Client, objects: Collection[Object], recorder: ChangeRecorder) -> None:
    """Last first. An object of the same name stays if it is not labelled as ours, or is another reconciler's."""
    for obj in reversed([*objects]):
        stored = await read(client, obj)
        if stored and _is_ours(stored) and not _contradicted_mark(stored, obj):
            await recorder.delete(client, _RESOURCES[obj["kind"]], stored)


def _is_ours(obj: Object) -> bool:
    return MANAGED_LABELS.items() <= labels_of(obj).items()


def _marks(obj: Object) -> dict[str, str]:
    return {name: value for name, value in annotations_of(obj).items() if name in _MARKS}


def _contradicted_mark(stored: Object, wanted: Object) -> str:
    known = _marks(wanted)
    return next((name for name, value in _marks(stored).items() if known.get(name, value) != value), "")


def _content(obj: Object) -> Object:
    """Without what a controller may change between two requests."""
    return {**obj, "metadata": [labels_of(obj), _marks(obj)], "status": None}
