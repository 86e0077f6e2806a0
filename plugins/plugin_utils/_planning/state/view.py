"""How much of the hub a task reads, and the one decision on whether that is enough to plan a workload."""

from dataclasses import dataclass

from ..._api import names
from ..._api.kinds.applications import Application, claimants_of
from ..._api.kinds.bindings import Binding
from ..._api.objects import Object, ObjectKey
from ..._api.resources import REVISION, WORK, WRAPPER, Resource


@dataclass(frozen=True, slots=True)
class View:
    """The whole hub, or one namespace with what is cluster-wide."""

    namespace: str = ""
    is_confined: bool = False
    """It may read no Work and nothing cluster-wide. So it decides nothing, and goes by what the reconciler records."""
    has_karmadas_names: bool = False
    """Whether new Works are named as Karmada names them."""

    @property
    def is_whole(self) -> bool:
        return not self.namespace

    def holds(self, key: ObjectKey) -> bool:
        return self.is_whole or key.namespace == self.namespace

    def scope_of(self, resource: Resource) -> tuple[list[str], str]:
        """The namespaces in which to list it, where "" stands for all, and the label selector."""
        if self.is_whole or not resource.namespaced:
            return [""], ""
        if resource in (WORK, REVISION):
            return [""], f"{names.TEMPLATE_NAMESPACE_LABEL}={self.namespace}"
        if resource == WRAPPER and not self.is_confined:  # Wrapped Namespaces and CRDs count for all.
            return sorted({self.namespace, names.SYSTEM_NAMESPACE}), ""
        return [self.namespace], ""

    def suffices_for(self, template: Object | None, binding: Binding | None) -> bool:
        """Whether nothing that is out of sight bears on this workload's plan."""
        if self.is_whole:
            return True
        named = [claimant.namespace for claimant in claimants_of(template)]
        if binding:
            # These count on other namespaces: the hold on mass deletions, and the capacity that is already taken.
            may_be_held = template is None and not (binding.template_deleted or binding.deletion_confirmed)
            if may_be_held or binding.unclaimed_since or binding.policy_spec.placement.needs_capacity:
                return False
            named += (requirer.binding.namespace for requirer in binding.required_by)
            named += (dependency.get("namespace") or "" for dependency in binding.dependencies)
        return set(named) <= {self.namespace}

    def suffices_for_application(self, application: Application) -> bool:
        return all(map(self.holds, (*application.by_key, *(each.key for each in application.prerequisites))))


WHOLE_HUB = View()
