---
- name: Run gloudsim doctor
  ansible.builtin.command:
    argv: "{{ ['gloudsim', 'doctor', '--tls', gloudsim_agent_tls, '--work-dir=/var/lib/gloudsim/agent'] + gloudsim_doctor_arguments }}"
  environment:
    PATH: "{{ gloudsim_path }}"
  changed_when: false
