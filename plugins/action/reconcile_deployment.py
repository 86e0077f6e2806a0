"""Runs the module `reconcile_deployment`."""

import contextlib

from ..plugin_utils._ansible.action import Action, Result, Task
from ..plugin_utils._ansible.changes import with_changes
from ..plugin_utils._ansible.connections import hub_connection, kubeconfig_option
from ..plugin_utils._ansible.tokens import token_result
from ..plugin_utils._api.errors import InvalidInput
from ..plugin_utils._kube.client import Client
from ..plugin_utils._kube.credentials import Connection
from ..plugin_utils._operations.requests.recorder import ChangeRecorder
from ..plugin_utils._service.deploying import Site, deploy, fitted_to_target, undeploy
from ..plugin_utils._service.manifests import ServiceSpec


class ActionModule(Action):
    async def execute(self, task: Task) -> Result:
        if task.options["state"] != "absent" and not task.options["image"]:
            raise InvalidInput("image is required: name an execution environment that has this collection.")
        if task.options["state"] != "rendered":
            return await with_changes(task, _applied)
        spec = _spec(task)
        return {"hub_manifests": spec.hub_objects(), "manifests": spec.pod_objects()}


async def _applied(task: Task, recorder: ChangeRecorder) -> Result:
    options, spec = task.options, _spec(task)
    async with contextlib.AsyncExitStack() as stack:
        target = task.hub
        if _names_target(task):
            if spec.on_hub:
                raise InvalidInput("on_hub cannot be true when target_kubeconfig or target_context is given.")
            kubeconfig = kubeconfig_option(options, "target_kubeconfig")
            connection = Connection(kubeconfig, options["target_context"], environment=task.environment)
            target = await stack.enter_async_context(Client(connection, name="target"))
        elif not spec.on_hub:
            raise InvalidInput("Name the cluster that is to run the pods in target_kubeconfig or target_context.")
        site = Site(task.hub, hub_connection(options, task.environment), target)
        if options["state"] == "absent":
            task.warn(*await undeploy(site, spec, recorder))
            return {}
        renews = (await fitted_to_target(target, spec)).renews_token
        if not renews:
            task.warn(
                f"The pods cannot renew their token, because this task may not create Roles, RoleBindings or "
                f"ServiceAccounts in {spec.namespace} on the target. Run it again before token_expires, or give it "
                "those rights."
            )
        return token_result(task, await deploy(site, spec, recorder), renews=renews)


def _names_target(task: Task) -> bool:
    return task.options["target_kubeconfig"] is not None or bool(task.options["target_context"])


def _spec(task: Task) -> ServiceSpec:
    options = task.options
    if options["on_hub"] and options["agent_for"]:
        raise InvalidInput("on_hub cannot be true with agent_for: an agent runs on its member.")
    elsewhere = _names_target(task) or bool(options["agent_for"])
    return ServiceSpec(
        name=options["name"] or ("flotilla-agent" if options["agent_for"] else "flotilla-reconciler"),
        namespace=options["namespace"],
        image=options["image"] or "",
        replicas=options["replicas"],
        arguments=options["arguments"],
        template_kinds=options["template_kinds"],
        agent_for=options["agent_for"],
        resources=options["resources"],
        image_pull_secrets=options["image_pull_secrets"],
        openshift=options["openshift"],
        on_hub=not elsewhere if options["on_hub"] is None else options["on_hub"],
    )
