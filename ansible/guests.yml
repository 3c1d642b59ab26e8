---
# Creates and starts each agent's VM on its `gloudsim_host`, where libvirt runs. Its settings are in roles/guest.
- name: Create the guests
  hosts: agents
  roles:
    - guest
