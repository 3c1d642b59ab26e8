---
- name: Build a static binary  # noqa: run-once[task]
  ansible.builtin.command:
    argv: ["{{ gloudsim_deploy_dir }}/build-binary"]
  register: program_built
  when: gloudsim_binary == ''
  changed_when: false
  check_mode: false
  delegate_to: localhost
  become: false
  run_once: true

- name: Copy the binary
  ansible.builtin.copy:
    src: "{{ [gloudsim_current_dir, gloudsim_binary or program_built.stdout] | path_join }}"
    dest: /usr/local/bin/gloudsim
    mode: "0755"
    # A binary that needs a newer glibc fails here, and not in a service.
    validate: "%s --version"
  notify: Program changed

- name: Copy the systemd units
  ansible.builtin.copy:
    src: "{{ gloudsim_deploy_dir }}/systemd/"
    dest: /etc/systemd/system/
    mode: "0644"
  notify: Program changed
