---
- name: Check the inventory
  ansible.builtin.assert:
    that:
      - groups.master | default([]) | length == 1
      - groups.agents | default([]) | length > 0
      - groups.stores | default([]) | length > 0
    fail_msg: The inventory needs one machine in `master`, and at least one each in `agents` and `stores`.
    quiet: true
