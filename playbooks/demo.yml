---
# -e demo_failover=false stops once the application is ready. -e sandbox_state=absent removes the clusters.
- name: Run a shop on three clusters, and lose one of them
  hosts: localhost
  gather_facts: false
  vars:
    sandbox_path: "{{ lookup('ansible.builtin.env', 'XDG_STATE_HOME') or '~/.local/state' }}/flotilla-kube/demo"
  vars_files:
    - vars/demo_environment.yml
  environment: "{{ demo_environment }}"
  module_defaults:
    # Far shorter than suits real clusters, so that an outage is noticed at once.
    flotilla.kube.reconcile: &timing
      probe_interval: 0.5
      failure_threshold: 1
    flotilla.kube.rebalance: *timing
    flotilla.kube.workload: *timing
  roles:
    - flotilla.kube.sandbox
  tasks:
    - name: Stop here if the clusters were to be removed
      ansible.builtin.meta: end_play
      when: sandbox_state == 'absent'

    - name: Install the hub
      flotilla.kube.hub:

    - name: Join the members
      flotilla.kube.cluster:
        name: "{{ item }}"
        member_kubeconfig: "{{ sandbox_fleet.clusters[item].kubeconfig }}"
      loop: [member1, member2, member3]
      register: demo_join

    - name: Rebalance, to undo the failover of an earlier run
      flotilla.kube.rebalance:
        kind: Deployment
        namespace: shop
      when: demo_join is not changed

    - name: Deploy the shop, and wait until it is ready
      flotilla.kube.workload:
        name: shop
        src: demo_shop
        namespace: shop
        wait: true

    - name: Show the result
      ansible.builtin.import_tasks: tasks/demo_table.yml
      vars:
        demo_caption: The 12 replicas of shop/web are divided 3:2:1. Its Service and ConfigMap went with them.

    - name: Lose a member, and get it back
      ansible.builtin.include_tasks: tasks/demo_failover.yml
      when: demo_failover | default(true) | bool

    - name: Look around
      ansible.builtin.debug:
        msg:
          - The clusters keep running. These commands show what they hold.
          - ""
          - export PATH={{ sandbox_fleet.kubectl | dirname | quote }}:$PATH
          - cd {{ (sandbox_fleet.path ~ '/clusters') | quote }}
          - kubectl --kubeconfig hub/kubeconfig get clusters
          - kubectl --kubeconfig hub/kubeconfig -n shop get applications,deployments,resourcebindings
          - kubectl --kubeconfig member1/kubeconfig -n shop get pods,services,configmaps
          - ""
          - To remove them, run make down, or this playbook with -e sandbox_state=absent.
