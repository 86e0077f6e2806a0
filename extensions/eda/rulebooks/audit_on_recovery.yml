---
- name: Audit a member when it recovers
  hosts: localhost
  sources:
    # The hub is that of the K8S_AUTH_* variables, for the source and the playbook alike.
    - name: fleet
      flotilla.kube.events: {}
  rules:
    - name: Audit the member that is back
      condition: event.type == "ClusterRecovered"
      action:
        run_playbook:
          name: flotilla.kube.audit
          extra_vars:
            audit_clusters: ["{{ event.cluster }}"]

    - name: Say what needs a person
      condition: event.type in ["ClusterNotReady", "RolloutWaiting", "RolloutFailed", "Residual", "HubUnreadable"]
      action:
        print_event:
