"""Users who have rights in one namespace of the hub."""

from __future__ import annotations

from support.api import ref
from support.clients import write_kubeconfig
from support.fleet import unique_name
from support.waiting import until

RBAC = "rbac.authorization.k8s.io"
# The sandbox's hub aggregates no roles, so these are bound one by one.
VIEW = ("flotilla:view", "system:aggregate-to-view")
EDIT = ("flotilla:edit", "system:aggregate-to-view", "system:aggregate-to-edit")


class User:
    """The admin's token, acting as a member of `group`, who has no rights yet."""

    def __init__(self, hub, folder, group=None):
        self._hub = hub
        self.group = group or unique_name("team")
        user = {"token": hub.real.token, "as": self.group, "as-groups": [self.group]}
        self.kubeconfig = write_kubeconfig(folder / self.group, hub.real, user)

    def bind(self, roles, binding=None):
        """To ClusterRoles, in the test's namespace. Returns itself once the hub lets it read bindings."""
        binding = binding or ref(f"{RBAC}/v1", "RoleBinding", "", self._hub.namespace) | {
            "subjects": [{"apiGroup": RBAC, "kind": "Group", "name": self.group}]
        }
        for role in sorted(roles, reverse=True):
            metadata = binding["metadata"] | {"name": f"{self.group}-{role}"}
            named = {"apiGroup": RBAC, "kind": "ClusterRole", "name": role}
            self._hub.real.create(binding | {"metadata": metadata, "roleRef": named})
        until(self._may_read_bindings, "the roles are in effect")
        return self

    def _may_read_bindings(self):
        asked = {"verb": "list", "group": "work.karmada.io", "resource": "resourcebindings"}
        spec = {"groups": [self.group], "resourceAttributes": asked | {"namespace": self._hub.namespace}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return self._hub.real.request("POST", path, {"spec": spec})["status"]["allowed"]


def publications(hub, namespace=None):
    """By the kind and name of what they stand for."""
    kind = "Publication" if namespace else "ClusterPublication"
    shown = (each["spec"]["object"] for each in hub.real.list("flotilla.kube/v1alpha1", kind, namespace))
    return {(each["kind"], each["metadata"]["name"]) if each else "complete": each for each in shown}


def has_published(hub):
    return "complete" in publications(hub)
