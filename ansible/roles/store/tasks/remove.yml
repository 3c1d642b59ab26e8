---
# The NFS server itself stays, since it may serve other folders.
- name: Withdraw the export
  ansible.builtin.file:
    path: /etc/exports.d/gloudsim.exports
    state: absent
  notify: Reload the exports

- name: Tell the NFS server
  ansible.builtin.meta: flush_handlers

- name: Delete the store, or empty it if it is a disk of its own
  ansible.builtin.shell: |
    set -e
    find {{ gloudsim_export_dir | quote }} -xdev -mindepth 1 -delete
    mountpoint -q {{ gloudsim_export_dir | quote }} || rmdir {{ gloudsim_export_dir | quote }}
  args:
    removes: "{{ gloudsim_export_dir }}"
