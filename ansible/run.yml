---
# Runs a scenario and collects the results. The run needs nothing of the controller once it has started.
- name: Start the run
  ansible.builtin.import_playbook: start.yml

- name: Collect the run
  ansible.builtin.import_playbook: collect.yml
