"""The admission policies by which the hub itself refuses to delete what is protected, also while no engine runs."""

import contextlib

from ..._api import names, resources
from ..._api.kinds.hubs import NATIVE
from ..._api.objects import Object
from ..._api.resources import ADMISSION_POLICY, ADMISSION_POLICY_BINDING, NAMESPACE, WRAPPER
from ..._kube.client import Client
from ..._kube.errors import Forbidden, NotServed
from ..._planning.removal.protection import ALWAYS, REFUSAL
from ..accounts import rbac
from ..requests.recorder import ChangeRecorder

_LABEL = names.DELETION_PROTECTED_LABEL
_IS_NOT_PROTECTED = f"oldObject.spec.template.?metadata.?labels[?'{_LABEL}'].orValue('') != '{ALWAYS}'"


async def install_protection(hub: Client, form: str, recorder: ChangeRecorder) -> None:
    """Tasks refuse such a deletion by themselves, so a hub can do without."""
    try:
        await hub.page(ADMISSION_POLICY, "", {"limit": 1}, metadata_only=True)
        await rbac.check_ownership(hub, _objects(form))
        await rbac.ensure_present(hub, _objects(form), recorder)
    except (Forbidden, NotServed) as error:
        cause = error if isinstance(error, Forbidden) else "That needs Kubernetes 1.30."
        recorder.warnings.append(f"Only tasks heed the label {_LABEL}: the hub has no admission policy for it. {cause}")


async def remove_protection(hub: Client, recorder: ChangeRecorder) -> None:
    with contextlib.suppress(Forbidden, NotServed):
        await rbac.ensure_absent(hub, _objects(NATIVE), recorder)


def _objects(form: str) -> list[Object]:
    labelled = {
        "matchConstraints": {
            "objectSelector": {"matchLabels": {_LABEL: ALWAYS}},
            "resourceRules": [_deleting(["*"], ["*"])] if form == NATIVE else _own_rules(),
        },
        "validations": [{"expression": "false", "message": REFUSAL, "reason": "Forbidden"}],
    }
    wrapped = {
        "matchConstraints": {"resourceRules": [_deleting([WRAPPER.group_kind.group], [WRAPPER.plural])]},
        "validations": [{"expression": _IS_NOT_PROTECTED, "message": REFUSAL, "reason": "Forbidden"}],
    }
    return [*_bound("flotilla-deletion-protection", labelled), *_bound("flotilla-wrapped-protection", wrapped)]


def _own_rules() -> list[Object]:
    """A wrapped hub may be a member too, where copies have their templates' labels and must be able to move."""
    groups = sorted({resource.group_kind.group for resource in resources.HUB_API})
    return [_deleting(groups, ["*"]), _deleting([""], [NAMESPACE.plural])]


def _deleting(groups: list[str], plurals: list[str]) -> Object:
    return {"operations": ["DELETE"], "apiGroups": groups, "apiVersions": ["*"], "resources": plurals}


def _bound(name: str, spec: Object) -> list[Object]:
    binding = {"policyName": name, "validationActions": ["Deny"]}
    return [
        rbac.blank(ADMISSION_POLICY, name) | {"spec": spec},
        rbac.blank(ADMISSION_POLICY_BINDING, name) | {"spec": binding},
    ]
