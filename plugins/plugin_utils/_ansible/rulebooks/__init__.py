"""What Event-Driven Ansible loads. It runs in ansible-rulebook's process, outside any playbook."""
