---
- name: Restore a checkpoint of each VM on another
  ansible.builtin.command:
    argv: "{{ ['gloudsim', 'doctor'] + gloudsim_listen_arguments + gloudsim_doctor_arguments }}"
  environment:
    PATH: "{{ gloudsim_path }}"
  register: master_doctor
  changed_when: false

- name: Show the findings
  ansible.builtin.debug:
    msg: "{{ master_doctor.stdout }}"
