---
# Waits for the run `gloudsim_run` to end, and fetches its run folder and the logs into `gloudsim_results`.
- name: Collect the run folder
  hosts: master
  become: true
  any_errors_fatal: true
  tasks:
    - name: Collect the run folder
      ansible.builtin.import_role:
        name: experiment
        tasks_from: collect

- name: Collect the agents' logs
  hosts: agents
  become: true
  tasks:
    - name: Collect the agent's log
      ansible.builtin.import_role:
        name: experiment
        tasks_from: logs
