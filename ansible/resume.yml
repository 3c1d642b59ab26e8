---
# Carries on with the run `gloudsim_run` after its master stopped, as by a reboot or a full disk, and collects it.
- name: Resume a run
  hosts: master
  become: true
  any_errors_fatal: true
  tasks:
    - name: Check for another run
      ansible.builtin.import_role:
        name: master
        tasks_from: idle

    - name: Resume the run
      ansible.builtin.import_role:
        name: experiment
        tasks_from: resume

- name: Collect the run
  ansible.builtin.import_playbook: collect.yml
