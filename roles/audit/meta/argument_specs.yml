---
argument_specs:
  main:
    short_description: Compare the hub with what the members really hold, and write reports
    version_added: 0.1.0
    author: The flotilla.kube contributors (!UNKNOWN)
    description:
      - Runs M(flotilla.kube.audit) once for the whole play, on the control node, and shows a summary.
      - Registers the result as C(audit_result), and publishes C(audit_summary) with M(ansible.builtin.set_stats).
      - A variable that is not set leaves the module's default in force, including the C(K8S_AUTH_*) variables.
    options:
      audit_kubeconfig:
        description: The hub's kubeconfig, as a path or a dictionary.
        type: raw
      audit_context:
        description: The hub's context in the kubeconfig.
        type: str
      audit_host:
        description: The URL of the hub's API server.
        type: str
      audit_api_key:
        description: A bearer token for the hub.
        type: str
      audit_ca_cert:
        description: The path of the CA certificate that signed the hub's.
        type: path
      audit_validate_certs:
        description: Whether to verify the hub's certificate.
        type: bool
      audit_member_kubeconfig:
        description: The kubeconfig, or a list of them, with the contexts of members joined with C(credentials=local).
        type: raw
      audit_clusters:
        description: Audit these members only.
        type: list
        elements: str
      audit_fail_on:
        description: Fail, after the reports are written, on a finding of one of these types, or with V(any), of any type.
        type: list
        elements: str
        default: []
        choices:
          - any
          - Unreachable
          - Rejected
          - Missing
          - Drifted
          - Residual
          - StuckDeletion
          - StuckBinding
          - OrphanWork
          - StaleStatus
          - Unclaimed
      audit_html_report:
        description: Where to write the HTML report on the control node. When unset, none is written.
        type: path
      audit_json_report:
        description: Where to write the result as JSON on the control node. When unset, it is not written.
        type: path
      audit_recheck_after:
        description: Seconds that a running reconciler is given to carry out a change, before that counts as a finding.
        type: float
      audit_agent_max_age:
        description: Seconds for which the reports of a pull member's agent count. The module's default is 60.
        type: float
        version_added: 0.2.0
      audit_drill:
        description:
          - The sizes of outage to drill, as in O(flotilla.kube.audit#module:drill).
          - With O(audit_html_report) the default is V(region) and V(cluster), and otherwise none.
        type: list
        elements: str
        choices: [cluster, zone, region, provider]
        version_added: 0.2.0
      audit_drill_timeout:
        description: Seconds after which no further drill begins. The module's default is 30.
        type: float
        version_added: 0.2.0
      audit_repair:
        description: Repair what can be repaired, as O(flotilla.kube.audit#module:repair) does.
        type: bool
        default: false
      audit_max_deletions:
        description: If the repair would delete more objects than this, it changes nothing. The module's default is 20.
        type: int
      audit_remove_orphans:
        description: Let the repair remove Works that have neither a binding nor a template, and their copies.
        type: bool
      audit_remove_protected_kinds:
        description: Let the repair delete Namespaces, CustomResourceDefinitions, and persistent volumes and their claims.
        type: bool
      audit_timeout:
        description: The timeout, in seconds, for the run of the engine that a repair makes.
        type: float
      audit_failure_threshold:
        description: During a repair, how many seconds a changed probe result must last before C(Ready) flips.
        type: float
