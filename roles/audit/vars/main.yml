---
# The module's options, each of which the variable audit_<option> sets.
_audit_options:
  - kubeconfig
  - context
  - host
  - api_key
  - ca_cert
  - validate_certs
  - member_kubeconfig
  - clusters
  - fail_on
  - recheck_after
  - agent_max_age
  - drill
  - drill_timeout
  - repair
  - max_deletions
  - remove_orphans
  - remove_protected_kinds
  - timeout
  - failure_threshold
_audit_given: "{{ query('ansible.builtin.varnames', '^audit_(' ~ _audit_options | join('|') ~ ')$') }}"
_audit_for_report: "{{ {'drill': ['region', 'cluster']} if audit_html_report is defined else {} }}"
_audit_chosen: "{{ dict(_audit_given | map('replace', 'audit_', '') | zip(query('ansible.builtin.vars', *_audit_given))) }}"
_audit_arguments: "{{ _audit_for_report | combine(_audit_chosen) }}"
