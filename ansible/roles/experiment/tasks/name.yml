---
- name: Check the run's name
  ansible.builtin.assert:
    that: gloudsim_run | string is match('[A-Za-z0-9][A-Za-z0-9_.-]{0,47}\Z')
    fail_msg: Name the run with -e gloudsim_run=NAME, in at most 48 letters, digits, dots, hyphens and underscores.
    quiet: true
