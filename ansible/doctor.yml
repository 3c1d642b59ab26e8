---
# Runs `gloudsim doctor` on each agent's VM, and then on the cluster as a whole.
- name: Check for a run
  ansible.builtin.import_playbook: idle.yml

- name: Check the agents' VMs
  hosts: agents
  become: true
  tasks:
    - name: Check the VM
      ansible.builtin.import_role:
        name: agent
        tasks_from: doctor

- name: Check the cluster
  hosts: master
  become: true
  tasks:
    - name: Check the cluster
      ansible.builtin.import_role:
        name: master
        tasks_from: doctor
