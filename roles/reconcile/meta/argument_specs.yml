---
argument_specs:
  main:
    short_description: Bring the members in line with the hub, from a task or as a service
    version_added: 0.1.0
    author: The flotilla.kube contributors (!UNKNOWN)
    description:
      - Runs M(flotilla.kube.reconcile) once for the whole play, on the control node, and shows what is pending; or installs a service.
      - Registers the result as C(reconcile_result), and publishes C(reconcile_summary) with M(ansible.builtin.set_stats).
      - A variable that is not set leaves the module's default in force, including the C(K8S_AUTH_*) variables.
    options:
      reconcile_mode:
        description:
          - V(once) runs until converged, and V(duration) for O(reconcile_duration). The default is whichever fits that variable.
          - V(systemd) installs a service on each of the play's hosts, and V(kubernetes) provides a Deployment.
        type: str
        choices: [once, duration, systemd, kubernetes]
      reconcile_kubeconfig:
        description: The hub's kubeconfig, as a path or a dictionary.
        type: raw
      reconcile_context:
        description: The hub's context in the kubeconfig.
        type: str
      reconcile_host:
        description: The URL of the hub's API server.
        type: str
      reconcile_api_key:
        description: A bearer token for the hub.
        type: str
      reconcile_ca_cert:
        description: The path of the CA certificate that signed the hub's.
        type: path
      reconcile_validate_certs:
        description: Whether to verify the hub's certificate.
        type: bool
      reconcile_member_kubeconfig:
        description: The kubeconfig, or a list of them, with the contexts of members joined with C(credentials=local).
        type: raw
      reconcile_duration:
        description: Run for this many seconds. When unset, run until converged.
        type: float
      reconcile_timeout:
        description: Without O(reconcile_duration), fail if not converged after this many seconds.
        type: float
      reconcile_clusters:
        description: Probe and write to these members only.
        type: list
        elements: str
      reconcile_probe_interval:
        description: Seconds between two probes of a member.
        type: float
      reconcile_failure_threshold:
        description: How many seconds a changed probe result must last before a member's C(Ready) condition flips.
        type: float
      reconcile_resync_interval:
        description: Seconds after which everything is compared again.
        type: float
      reconcile_eviction_rate:
        description: The most workloads that fail over in a second.
        type: float
      reconcile_confirm_deletions:
        description: Carry out held deletions, as O(flotilla.kube.reconcile#module:confirm_deletions) does. Give it for one run.
        type: bool
      reconcile_remove_residuals:
        description: Delete what a member that is back should no longer hold.
        type: bool
      reconcile_agent_for:
        description: Run as the agent of this pull member.
        type: str
      reconcile_member_context:
        description: An agent's context in O(reconcile_member_kubeconfig).
        type: str
      reconcile_systemd_state:
        description: V(installed) writes the files, and neither enables nor starts the service.
        type: str
        choices: [started, installed, absent]
        default: started
      reconcile_systemd_name:
        description: The name of the unit.
        type: str
        default: flotilla-reconciler
      reconcile_systemd_listen:
        description: The address of the metrics and the probes.
        type: str
        default: 127.0.0.1:9470
      reconcile_systemd_python:
        description: A Python on the host that has the collection's libraries.
        type: path
        default: /usr/bin/python3
      reconcile_systemd_collections:
        description: The folder on the host that holds C(ansible_collections/flotilla/kube).
        type: path
        default: /usr/share/ansible/collections
      reconcile_systemd_unit_dir:
        description: The folder for the unit.
        type: path
        default: /etc/systemd/system
      reconcile_systemd_credentials_dir:
        description: The credentials are copied to a folder in this one, which has the unit's name.
        type: path
        default: /etc/flotilla
      reconcile_kubernetes_state:
        description: V(rendered) writes O(reconcile_kubernetes_dest), and contacts no server.
        type: str
        choices: [present, absent, rendered]
        default: present
      reconcile_kubernetes_image:
        description: An execution environment that has this collection.
        type: str
      reconcile_kubernetes_template_kinds:
        description: The kinds that a native hub's policies select, such as V(deployments.apps).
        type: list
        elements: str
      reconcile_kubernetes_target_kubeconfig:
        description: The kubeconfig of the cluster that runs the pods, if that is not the hub.
        type: raw
      reconcile_kubernetes_target_context:
        description: The context of the cluster that runs the pods, if that is not the hub.
        type: str
      reconcile_kubernetes_name:
        description: The name of every object.
        type: str
      reconcile_kubernetes_namespace:
        description: The Deployment's namespace.
        type: str
      reconcile_kubernetes_replicas:
        description: How many reconcilers share the members.
        type: int
      reconcile_kubernetes_image_pull_secrets:
        description: Secrets in the pods' namespace with which to pull the image.
        type: list
        elements: str
      reconcile_kubernetes_openshift:
        description: Whether to leave the pods' user ID to the cluster. It is found out, except for rendered manifests.
        type: bool
      reconcile_kubernetes_resources:
        description: The container's C(resources).
        type: dict
      reconcile_kubernetes_dest:
        description: The file on the control node for rendered manifests.
        type: path
      reconcile_kubernetes_hub_dest:
        description: For pods that do not run on the hub, a second file, for the hub's part of the rendered manifests.
        type: path
