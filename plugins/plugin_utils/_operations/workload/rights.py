"""The rights that a task's writes need."""

from collections.abc import Iterator

from ..._api.kinds.wrappers import is_wrapped, wrapper_key
from ..._api.objects import Object, ObjectKey
from ..._api.resources import BINDING, CLUSTER_BINDING, NAMESPACE, WRAPPER, Resource
from ..._planning.selection.generated_policy import policy_resource
from ..admission.rights import Right
from .apply import ApplyPlan
from .delete import DeletePlan


def right_to(verb: str, resource: Resource, obj: Object) -> Right:
    """A wrapped template is written through its wrapper."""
    key = wrapper_key(ObjectKey.of(obj)) if is_wrapped(obj) else ObjectKey.of(obj)
    return Right(verb, WRAPPER if is_wrapped(obj) else resource, key.namespace, key.name)


def rights_to_store(apply_plan: ApplyPlan) -> Iterator[Right]:
    """To apply a new object takes both verbs."""
    for write in apply_plan.needed:
        verbs = ("patch",) if write.before else ("create", "patch")
        yield from (right_to(verb, write.item.resource, write.after) for verb in verbs)
    yield from (right_to("delete", policy_resource(ObjectKey.of(each)), each) for each in apply_plan.superseded)
    yield from (right for deselection in apply_plan.deselections for right in deselection.rights())
    if apply_plan.new_namespaces:
        yield Right("create", NAMESPACE)


def rights_to_delete(removal: DeletePlan) -> Iterator[Right]:
    yield from (right for deselection in removal.deselections for right in deselection.rights())
    for entry in removal.entries:
        if stored := removal.present.get(entry.key):
            yield right_to("delete", entry.resource, stored)
            if entry.is_template:
                yield Right("patch", BINDING if entry.key.namespace else CLUSTER_BINDING, entry.key.namespace)
