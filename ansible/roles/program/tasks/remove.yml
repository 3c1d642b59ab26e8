---
- name: Remove the package
  ansible.builtin.command:
    cmd: dpkg --purge gloudsim
    removes: /var/lib/dpkg/info/gloudsim.list

- name: Delete the program, its certificates, runs and logs
  ansible.builtin.command:
    argv: "{{ ['rm', '--recursive', '--force', '--verbose', '--one-file-system'] + program_loose_files + folders }}"
  vars:
    folders: [/etc/gloudsim, /var/lib/gloudsim, /var/log/gloudsim, /var/cache/gloudsim, "{{ gloudsim_running_dir }}"]
  register: program_deleted
  changed_when: program_deleted.stdout != ''
  notify: Reload systemd
