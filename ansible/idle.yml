---
# Other playbooks begin with this. It names every machine, so that no --limit passes it by.
- name: Check that no run is going on
  hosts: master:agents:stores
  any_errors_fatal: true
  tasks:
    - name: Check for a run  # noqa: run-once[task]
      ansible.builtin.import_role:
        name: master
        tasks_from: idle
      delegate_to: "{{ groups.master[0] }}"
      run_once: true
      # Force must also serve when the master is gone.
      when: not gloudsim_force | bool
