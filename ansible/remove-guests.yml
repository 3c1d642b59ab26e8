---
# Deletes the VMs that guests.yml made, with their disks.
- name: Check for a run
  ansible.builtin.import_playbook: idle.yml

- name: Check a master that is a guest
  hosts: master:&agents
  become: true
  any_errors_fatal: true
  tasks:
    - name: Check that its runs were collected
      ansible.builtin.import_role:
        name: master
        tasks_from: collected
      when: not gloudsim_force | bool

- name: Delete the guests
  hosts: agents
  tasks:
    - name: Delete the guest
      ansible.builtin.import_role:
        name: guest
        tasks_from: remove
