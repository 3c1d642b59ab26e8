---
- name: Make the certificates
  ansible.builtin.command:
    argv: [gloudsim, certs, --out, "{{ gloudsim_master_tls }}"]
    creates: "{{ gloudsim_master_tls }}/ca.pem"
  environment:
    PATH: "{{ gloudsim_path }}"
