---
# The module's options, each of which the variable reconcile_<option> sets.
_reconcile_options:
  - kubeconfig
  - context
  - host
  - api_key
  - ca_cert
  - validate_certs
  - member_kubeconfig
  - duration
  - timeout
  - clusters
  - probe_interval
  - failure_threshold
  - resync_interval
  - eviction_rate
  - confirm_deletions
  - remove_residuals
  - agent_for
  - member_context
_reconcile_given: "{{ query('ansible.builtin.varnames', '^reconcile_(' ~ _reconcile_options | join('|') ~ ')$') }}"
_reconcile_arguments: >-
  {{ dict(_reconcile_given | map('replace', 'reconcile_', '') | zip(query('ansible.builtin.vars', *_reconcile_given))) }}
_reconcile_set: "{{ _reconcile_arguments | dict2items | rejectattr('value', 'none') | items2dict }}"

# For both kinds of service.
_reconcile_engine_flags: >-
  {%- set flags = ['--remove-residuals'] if _reconcile_set.remove_residuals | default(false) | bool else [] -%}
  {%- for option in ['clusters', 'probe_interval', 'failure_threshold', 'resync_interval', 'eviction_rate'] -%}
  {%- if option in _reconcile_set -%}
  {%- set _ = flags.append('--' ~ option | replace('_', '-') ~ '=' ~ [_reconcile_set[option]] | flatten | join(',')) -%}
  {%- endif -%}
  {%- endfor -%}
  {{ flags }}

_reconcile_service: ansible_collections.flotilla.kube.service
_reconcile_unit: "{{ reconcile_systemd_unit_dir }}/{{ reconcile_systemd_name }}.service"
_reconcile_folder: "{{ reconcile_systemd_credentials_dir }}/{{ reconcile_systemd_name }}"
_reconcile_credential_flags:
  kubeconfig: --kubeconfig
  member_kubeconfig: --member-kubeconfig
  ca_cert: --ca-cert
  api_key: --api-key-file
_reconcile_credentials: "{{ _reconcile_credential_flags | select('in', _reconcile_set) }}"

# The options of reconcile_deployment, which reconcile_kubernetes_<option> or, for the hub, reconcile_<option> sets.
_reconcile_deployment_given: >-
  {{ query('ansible.builtin.varnames',
           '^reconcile_kubernetes_(image|image_pull_secrets|name|namespace|openshift|replicas|resources)$',
           '^reconcile_kubernetes_(template_kinds|target_kubeconfig|target_context)$',
           '^reconcile_(kubeconfig|context|host|api_key|ca_cert|validate_certs|agent_for)$') }}
_reconcile_deployment: >-
  {{ dict(_reconcile_deployment_given | map('regex_replace', '^reconcile_(kubernetes_)?', '')
          | zip(query('ansible.builtin.vars', *_reconcile_deployment_given)))
     | combine({'on_hub': false} if reconcile_kubernetes_hub_dest is defined else {}) }}
