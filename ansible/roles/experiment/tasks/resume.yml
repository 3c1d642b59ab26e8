---
- name: Check the run's name
  ansible.builtin.import_tasks: name.yml

- name: Start the master's service
  ansible.builtin.systemd_service:
    name: gloudsim-master@{{ gloudsim_run }}.service
    state: started
