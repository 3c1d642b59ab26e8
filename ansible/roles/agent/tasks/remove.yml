---
# First, since systemd looks at all that fstab lists whenever it reloads, and a dead server would hold that up.
- name: Take the stores out of fstab
  ansible.builtin.blockinfile:
    path: /etc/fstab
    marker: "{{ agent_fstab_marker }}"
    state: absent

- name: Stop the agent
  ansible.builtin.command:  # noqa: command-instead-of-module
    cmd: systemctl disable --now gloudsim-agent.service
    removes: /etc/gloudsim/agent.env

- name: Unmount the stores
  ansible.builtin.import_tasks: unmount.yml

- name: Delete the mount points
  ansible.builtin.file:
    path: "{{ gloudsim_mounts_dir }}"
    state: absent
