---
- name: Install the binary
  ansible.builtin.import_tasks: binary.yml
  when: gloudsim_deb == ''

- name: Install the package
  ansible.builtin.import_tasks: deb.yml
  when: gloudsim_deb != ''
