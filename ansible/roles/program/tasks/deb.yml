---
- name: Make a folder for the package
  ansible.builtin.file:
    path: /var/cache/gloudsim
    state: directory
    mode: "0755"

- name: Copy the package
  ansible.builtin.copy:
    src: "{{ [gloudsim_current_dir, gloudsim_deb] | path_join }}"
    dest: /var/cache/gloudsim/gloudsim.deb
    mode: "0644"

# The apt module compares versions, and would pass over a new build of the same version.
- name: Install the package unless this build of it is there
  ansible.builtin.shell: |
    set -o pipefail
    dpkg-deb --info gloudsim.deb md5sums | cmp --silent - /var/lib/dpkg/info/gloudsim.md5sums || dpkg --install gloudsim.deb
  args:
    chdir: /var/cache/gloudsim
    executable: /bin/bash
  register: program_installed
  changed_when: program_installed.stdout != ''
  notify: Program changed

- name: Delete a deployed binary and its units, which would hide the package's
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: "{{ program_loose_files }}"
  notify: Program changed
