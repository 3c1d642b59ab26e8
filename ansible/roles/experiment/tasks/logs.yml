---
- name: Fetch the agent's log
  ansible.builtin.fetch:
    src: /var/log/gloudsim/agent.log
    dest: "{{ experiment_collected }}/logs/agents/{{ inventory_hostname }}.log"
    flat: true
    fail_on_missing: false
    # The log grows as it is read.
    validate_checksum: false
  # A VM that the run lost must not cost the results.
  ignore_unreachable: true
