---
- name: Install the service
  when: reconcile_systemd_state != 'absent'
  block:
    - name: Require credentials that can be copied to the host
      ansible.builtin.assert:
        quiet: true
        that: "'kubeconfig' in _reconcile_credentials or ('host' in _reconcile_set and 'api_key' in _reconcile_credentials)"
        fail_msg: A service needs reconcile_kubeconfig, or reconcile_host and reconcile_api_key.

    # A lookup that fails quotes its path in spite of no_log, and a kubeconfig's text may have been given for that.
    - name: Require the files that hold them
      ansible.builtin.assert:
        quiet: true
        that: _reconcile_set[item] is mapping or (_reconcile_set[item] is string and _reconcile_set[item] | expanduser is file)
        fail_msg: reconcile_{{ item }} must name one file on the control node. A relative path starts at the working directory.
      loop: "{{ _reconcile_credentials | reject('eq', 'api_key') }}"

    - name: Check that the collection and its libraries are on the host
      ansible.builtin.command:
        argv: ["{{ reconcile_systemd_python }}", -c, "import {{ _reconcile_service }}, aiohttp, prometheus_client"]
      environment:
        PYTHONPATH: "{{ reconcile_systemd_collections }}"
      changed_when: false

    - name: Make a private folder for the credentials
      ansible.builtin.file:
        path: "{{ _reconcile_folder }}"
        state: directory
        mode: "0700"

    - name: Copy the credentials
      ansible.builtin.copy:
        dest: "{{ _reconcile_folder }}/{{ item }}"
        content: >-
          {{ _reconcile_set[item] | to_json if _reconcile_set[item] is mapping
             else _reconcile_set[item] if item == 'api_key'
             else lookup('ansible.builtin.file', _reconcile_set[item] | expanduser | realpath) }}
        mode: "0600"
      loop: "{{ _reconcile_credentials }}"
      register: _reconcile_copied
      no_log: true
      diff: false

    - name: Remove credentials that are no longer given
      ansible.builtin.file:
        path: "{{ _reconcile_folder }}/{{ item }}"
        state: absent
      loop: "{{ _reconcile_credential_flags | reject('in', _reconcile_credentials) }}"

    - name: Write the unit
      ansible.builtin.template:
        src: reconciler.service.j2
        dest: "{{ _reconcile_unit }}"
        mode: "0644"
      register: _reconcile_written

    - name: Run the service
      ansible.builtin.systemd_service:
        name: "{{ _reconcile_unit | basename }}"
        enabled: true
        daemon_reload: true
        state: "{{ 'restarted' if _reconcile_copied is changed or _reconcile_written is changed else 'started' }}"
      # In check mode a new unit is not there to be found.
      when: reconcile_systemd_state == 'started' and not (ansible_check_mode and _reconcile_written is changed)

- name: Remove the service
  when: reconcile_systemd_state == 'absent'
  block:
    - name: Look for the unit
      ansible.builtin.stat:
        path: "{{ _reconcile_unit }}"
      register: _reconcile_found

    - name: Stop the service
      ansible.builtin.systemd_service:
        name: "{{ _reconcile_unit | basename }}"
        enabled: false
        state: stopped
      when: _reconcile_found.stat.exists

    - name: Remove the token that it has renewed
      ansible.builtin.command:
        argv: [systemctl, clean, --what=state, "{{ _reconcile_unit | basename }}"]
      register: _reconcile_cleaned
      changed_when: _reconcile_cleaned.rc == 0
      failed_when: false # A unit that 0.1.0 wrote has no state directory.
      when: _reconcile_found.stat.exists

    - name: Remove the unit and the credentials
      ansible.builtin.file:
        path: "{{ item }}"
        state: absent
      loop: "{{ [_reconcile_unit] + _reconcile_credential_flags | map('regex_replace', '^', _reconcile_folder ~ '/') }}"
