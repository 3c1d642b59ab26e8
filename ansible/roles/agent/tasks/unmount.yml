---
# Nothing here looks inside a mount, which would hang if its server were gone. systemd may still be trying such a one.
- name: Unmount each store
  ansible.builtin.shell: |
    set -euo pipefail
    findmnt --raw --noheadings --output TARGET | while read -r target; do
      if [[ $target == {{ gloudsim_mounts_dir | quote }}/* ]]; then
        umount --lazy --no-canonicalize --internal-only "$target"
        echo "$target"
      fi
    done
    systemctl stop 'mnt-gloudsim-*.mount'
    systemctl reset-failed 'mnt-gloudsim-*.mount'
  args:
    executable: /bin/bash
  register: agent_unmounted
  changed_when: agent_unmounted.stdout != ''
