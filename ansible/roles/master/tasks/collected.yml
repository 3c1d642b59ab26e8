---
- name: List the runs
  ansible.builtin.find:
    paths: "{{ gloudsim_runs_dir }}"
    patterns: manifest.json
    recurse: true
    depth: 3
  register: master_runs

- name: Keep a run that was not collected
  ansible.builtin.assert:
    that: (gloudsim_results_dir ~ '/' ~ item ~ '/summary.json') is file or gloudsim_force | bool
    fail_msg: >-
      The run {{ item }} is not in {{ gloudsim_results_dir }}. Fetch it with collect.yml, or add -e gloudsim_force=true.
    quiet: true
  loop: "{{ master_runs.files | map(attribute='path') | map('dirname') | map('dirname') | map('basename') }}"
