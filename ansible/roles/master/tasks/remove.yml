---
- name: Check that the runs were collected
  ansible.builtin.import_tasks: collected.yml

- name: Stop the master
  ansible.builtin.shell: systemctl stop 'gloudsim-master@*'; systemctl reset-failed 'gloudsim-master@*'  # noqa: command-instead-of-module
  changed_when: master_running.stdout != ''
