---
- name: Stop the agent
  ansible.builtin.command:  # noqa: command-instead-of-module
    cmd: systemctl disable --now gloudsim-agent.service
    removes: /etc/gloudsim/agent.env

- name: Take the stores out of fstab
  ansible.builtin.blockinfile:
    path: /etc/fstab
    marker: "{{ agent_fstab_marker }}"
    state: absent

- name: Unmount the stores
  ansible.builtin.import_tasks: unmount.yml

- name: Delete the mount points
  ansible.builtin.file:
    path: "{{ gloudsim_mounts_dir }}"
    state: absent
