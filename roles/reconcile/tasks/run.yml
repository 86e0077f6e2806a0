---
- name: Reconcile, and publish the counts even of a run that timed out
  run_once: true # noqa: run-once[task]
  block:
    - name: Bring the members in line with the hub
      flotilla.kube.reconcile:
      # Not as arguments: `omit` would erase the play's defaults for the group too, and could lead to another hub.
      module_defaults:
        flotilla.kube.reconcile: "{{ _reconcile_arguments }}"
      register: reconcile_result

    - name: Show what is pending
      ansible.builtin.debug:
        var: reconcile_result.pending
      when: reconcile_result.pending | default([]) | length > 0

  always:
    - name: Publish the counts
      ansible.builtin.set_stats:
        aggregate: false
        data:
          # One expression, because before ansible-core 2.19 a number on its own becomes a string.
          reconcile_summary: >-
            {{ dict(converged=reconcile_result.converged,
                    counts=reconcile_result.counts,
                    pending_count=reconcile_result.pending_count) }}
      when: reconcile_result.counts is defined
