---
# Deletes the VMs that guests.yml made, with their disks.
- name: Delete the guests
  hosts: agents
  tasks:
    - name: Delete the guest
      ansible.builtin.import_role:
        name: guest
        tasks_from: remove
