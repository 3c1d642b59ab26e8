---
- name: Look for a run that is going on
  ansible.builtin.command: systemctl list-units --plain --no-legend --state=active,activating gloudsim-master@*  # noqa: command-instead-of-module
  register: master_running
  changed_when: false
  check_mode: false

- name: Leave that run alone
  ansible.builtin.assert:
    that: master_running.stdout == '' or gloudsim_force | bool
    fail_msg: >-
      {{ master_running.stdout.split() | first | default }} is running. Wait for it with collect.yml, end it with
      `systemctl kill --signal=INT` on {{ groups.master[0] }}, or add -e gloudsim_force=true.
    quiet: true
