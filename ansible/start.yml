---
# Starts the run `gloudsim_run` as a service on the master, and returns.
- name: Start a run
  hosts: master
  become: true
  any_errors_fatal: true
  tasks:
    - name: Check for another run
      ansible.builtin.import_role:
        name: master
        tasks_from: idle

    - name: Start the run
      ansible.builtin.import_role:
        name: experiment
        tasks_from: start
