---
- name: Unmount the stores
  ansible.builtin.include_tasks: unmount.yml

- name: Restart the agent
  ansible.builtin.systemd_service:
    name: gloudsim-agent.service
    state: restarted
