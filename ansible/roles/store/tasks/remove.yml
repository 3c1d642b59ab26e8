---
# The NFS server itself stays, since it may serve other folders.
- name: Withdraw the export
  ansible.builtin.file:
    path: /etc/exports.d/gloudsim.exports
    state: absent
  notify: Reload the exports

- name: Tell the NFS server
  ansible.builtin.meta: flush_handlers

- name: Delete the store
  ansible.builtin.file:
    path: "{{ gloudsim_export_dir }}"
    state: absent
