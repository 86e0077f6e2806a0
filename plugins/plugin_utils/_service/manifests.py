"""Builds the manifests that run the service on Kubernetes, with the least RBAC rights on the hub that work."""

import base64
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from .._api import names, resources
from .._api.errors import InvalidInput
from .._api.objects import Object, canonical
from .._api.ownership import with_metadata
from .._api.resources import Resource
from .._engine import hub_permissions
from .._fleet.member_credentials import KUBECONFIG_KEY
from .._operations.accounts.rbac import CLUSTER_ROLE, DEPLOYMENT, READ, blank, grant, own_token_rule, role_binding, rule
from .arguments import MODULE, PORT, TOKEN_SECRET_VARIABLE, check

_WRAPPED_TEMPLATES = "resourcetemplates.flotilla.kube"
_TEMPLATE_KIND = re.compile(r"[a-z][a-z0-9]*(\.[a-z0-9][-a-z0-9]*)*")
_HUB_FOLDER = "/etc/flotilla/hub"
# Where an execution environment has its collections.
_COLLECTIONS = "/usr/share/ansible/collections"


@dataclass(frozen=True, slots=True)
class ServiceSpec:
    """The settings of one deployment of the service, from which its manifests are built."""

    name: str
    namespace: str
    image: str = ""
    replicas: int | None = None
    arguments: Sequence[str] = ()
    template_kinds: Sequence[str] = ()
    agent_for: str | None = None
    resources: Object | None = None
    on_hub: bool = True
    """Whether the pods run on the hub itself. Elsewhere they have its kubeconfig in a Secret."""
    marks: Object = field(default_factory=dict)
    """Annotations that tell its objects from those of another reconciler of the same name."""
    image_pull_secrets: Sequence[str] = ()
    openshift: bool | None = None
    """OpenShift gives each namespace a range of user IDs, and refuses a pod that asks for another. None: find out."""
    renews_token: bool = True
    """Whether pods that run off the hub may write a new token to their Secret. An agent always may."""

    def __post_init__(self) -> None:
        check(self._arguments)
        if wrong := [kind for kind in self.template_kinds if not _TEMPLATE_KIND.fullmatch(kind)]:
            raise InvalidInput(
                f"template_kinds: {', '.join(wrong)} must be named as kubectl does, such as deployments.apps."
            )

    @property
    def hub_account(self) -> Object:
        return blank(resources.SERVICE_ACCOUNT, self.name, self.namespace if self.on_hub else names.SYSTEM_NAMESPACE)

    @property
    def secret(self) -> Object:
        """Without its data."""
        return with_metadata(blank(resources.SECRET, f"{self.name}-hub", self.namespace), annotations=self.marks)

    def hub_objects(self) -> list[Object]:
        """An agent got its rights when its member was joined."""
        if self.agent_for:
            return []
        rules = _own_rules()
        rules[""] += self._template_rules()
        if not self.on_hub:
            rules[names.SYSTEM_NAMESPACE].append(own_token_rule(self.hub_account))
        return self._marked(self.hub_account, *grant(self.hub_account, self.name, rules))

    def pod_objects(self) -> list[Object]:
        account = self._pod_account
        if self.on_hub or account is None:
            return self._marked(self._deployment())
        if self.agent_for:
            # A hub may ask for any kind, and for any right to be granted, so no narrower role would do.
            rights = role_binding(account, self.name, blank(CLUSTER_ROLE, "cluster-admin"))
            return self._marked(account, rights, self._deployment())
        rules = {self.namespace: [rule(resources.SECRET, ["patch"], only=self.secret["metadata"]["name"])]}
        return self._marked(self._deployment(), account, *grant(account, account["metadata"]["name"], rules))

    @property
    def _pod_account(self) -> Object | None:
        if self.on_hub or self.agent_for:
            return blank(resources.SERVICE_ACCOUNT, self.name, self.namespace)
        return blank(resources.SERVICE_ACCOUNT, f"{self.name}-token", self.namespace) if self.renews_token else None

    def _marked(self, *objects: Object) -> list[Object]:
        return [with_metadata(obj, annotations=self.marks) for obj in objects]

    @property
    def _arguments(self) -> list[str]:
        arguments = [f"--listen=0.0.0.0:{PORT}"]
        if not self.on_hub:
            arguments.append(f"--kubeconfig={_HUB_FOLDER}/{KUBECONFIG_KEY}")
        if self.agent_for:
            arguments.append(f"--agent-for={self.agent_for}")
        return [*arguments, *self.arguments]

    def _template_rules(self) -> Iterator[Object]:
        for kind in sorted({*self.template_kinds, _WRAPPED_TEMPLATES}):
            plural, _dot, group = kind.partition(".")
            resource = Resource(f"{group}/v1" if group else "v1", "", plural, True)
            # Only scaling writes to a template itself, and of Kubernetes' own groups only one has any.
            may_scale = group == "apps" or ("." in group and not group.endswith(".k8s.io"))
            yield rule(resource, [*READ, "patch"] if may_scale else READ)
            yield rule(resource, ["patch"], subresource="status")

    def _deployment(self) -> Object:
        labels = {"app.kubernetes.io/name": "flotilla", "app.kubernetes.io/instance": self.name}
        apart = {
            "maxSkew": 1,
            "topologyKey": "kubernetes.io/hostname",
            "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": {"matchLabels": labels},
        }
        pod: Object = {
            "containers": [self._container()],
            "securityContext": {
                "runAsNonRoot": True,
                **({} if self.openshift else {"runAsUser": 65532}),
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "terminationGracePeriodSeconds": 10,
            "topologySpreadConstraints": [apart],
        }
        if self.image_pull_secrets:
            pod["imagePullSecrets"] = [{"name": name} for name in self.image_pull_secrets]
        if account := self._pod_account:
            pod["serviceAccountName"] = account["metadata"]["name"]
        else:
            pod["automountServiceAccountToken"] = False
        if not self.on_hub:
            pod["volumes"] = [{"name": "hub", "secret": {"secretName": self.secret["metadata"]["name"]}}]
        spec = {
            "replicas": (1 if self.agent_for else 2) if self.replicas is None else self.replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        }
        return {**blank(DEPLOYMENT, self.name, self.namespace), "spec": spec}

    def _container(self) -> Object:
        def probe(path: str, failures: int) -> Object:
            return {"httpGet": {"path": path, "port": "http"}, "timeoutSeconds": 8, "failureThreshold": failures}

        variables = {"PYTHONPATH": _COLLECTIONS}
        if self._pod_account and not self.on_hub:
            variables[TOKEN_SECRET_VARIABLE] = f"{self.namespace}/{self.secret['metadata']['name']}"
        mounts = {} if self.on_hub else {"volumeMounts": [{"name": "hub", "mountPath": _HUB_FOLDER, "readOnly": True}]}
        return {
            "name": "reconciler",
            "image": self.image,
            "command": ["python3", "-m", MODULE],
            "args": self._arguments,
            "env": [{"name": name, "value": value} for name, value in variables.items()],
            "ports": [{"name": "http", "containerPort": PORT}],
            "livenessProbe": probe("/healthz", 6),
            "readinessProbe": probe("/readyz", 3),
            "resources": self.resources or {"requests": {"cpu": "100m", "memory": "256Mi"}},
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
                "readOnlyRootFilesystem": True,
            },
            **mounts,
        }


def secret_data(kubeconfig: Object) -> Object:
    return {KUBECONFIG_KEY: base64.b64encode(canonical(kubeconfig)).decode()}


def _own_rules() -> dict[str, list[Object]]:
    """By namespace, with one rule for each resource."""
    verbs: dict[tuple[str, Resource, str, str], list[str]] = defaultdict(list)
    for permission in hub_permissions():
        for resource in permission.resources:
            verbs[permission.namespace, resource, permission.subresource, permission.name] += permission.verbs
    rules = defaultdict(list)
    for (namespace, resource, subresource, name), listed in verbs.items():
        rules[namespace].append(rule(resource, list(dict.fromkeys(listed)), only=name, subresource=subresource))
    return rules
