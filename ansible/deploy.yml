---
# Makes the inventory's machines into a testbed. It changes only what differs, so run it again to upgrade or repair.
- name: Check that the testbed is free
  hosts: master
  any_errors_fatal: true
  tasks:
    - name: Check the inventory
      ansible.builtin.import_role:
        name: gloudsim
        tasks_from: inventory

    - name: Check for a run
      ansible.builtin.import_role:
        name: master
        tasks_from: idle

- name: Install the program
  hosts: master:agents
  become: true
  roles:
    - program
  handlers:
    - name: Restart an agent that runs the old program
      ansible.builtin.command:  # noqa: command-instead-of-module
        cmd: systemctl try-restart gloudsim-agent.service
        removes: /etc/gloudsim/agent.env
      listen: Program changed

- name: Set up the master
  hosts: master
  become: true
  roles:
    - master

- name: Set up the stores
  hosts: stores
  become: true
  roles:
    - store

- name: Set up the agents
  hosts: agents
  become: true
  roles:
    - agent
