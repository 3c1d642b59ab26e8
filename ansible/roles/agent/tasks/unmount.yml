---
# Nothing here looks inside a mount, which would hang if its server were gone.
- name: Unmount each store
  ansible.builtin.shell: |
    set -euo pipefail
    findmnt --raw --noheadings --output TARGET | while read -r target; do
      if [[ $target == {{ gloudsim_mounts_dir | quote }}/* ]]; then
        umount --lazy --no-canonicalize --internal-only "$target"
        echo "$target"
      fi
    done
  args:
    executable: /bin/bash
  register: agent_unmounted
  changed_when: agent_unmounted.stdout != ''
