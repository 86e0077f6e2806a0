---
- name: Show the summary
  ansible.builtin.debug:
    msg: "{{ lookup('ansible.builtin.template', 'summary.txt.j2').splitlines() }}"

- name: Publish the counts
  ansible.builtin.set_stats:
    aggregate: false
    data:
      # One expression, because before ansible-core 2.19 a number on its own becomes a string.
      audit_summary: >-
        {{ dict(clean=audit_result.finding_count == 0,
                finding_count=audit_result.finding_count,
                repaired_count=0 if ansible_check_mode else audit_result.repaired_count | default(0),
                types=audit_result.summary) }}

# Every report differs from the last, so only a repair counts as a change.
- name: Write the JSON report
  ansible.builtin.copy:
    content: "{{ audit_result | dict2items | rejectattr('key', 'in', audit_task_keys) | items2dict | to_nice_json }}\n"
    dest: "{{ audit_json_report }}"
    mode: "0640"
  vars:
    audit_task_keys: [changed, diff, exception, failed, failed_when_result, failed_when_suppressed_exception, warnings]
  delegate_to: localhost
  diff: false
  changed_when: false
  when: audit_json_report is defined

- name: Write the HTML report
  ansible.builtin.template:
    src: report.html.j2
    dest: "{{ audit_html_report }}"
    mode: "0640"
  delegate_to: localhost
  diff: false
  changed_when: false
  when: audit_html_report is defined
