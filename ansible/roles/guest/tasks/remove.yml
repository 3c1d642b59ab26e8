---
- name: Delete the guest from its host
  delegate_to: "{{ gloudsim_host }}"
  become: true
  block:
    # By the UUID that guests.yml gave it, so that another's VM of the same name is safe.
    - name: Stop and undefine the guest
      ansible.builtin.shell: |
        set -euo pipefail
        virsh=({{ guest_virsh | map('quote') | join(' ') }})
        running=$("${virsh[@]}" list --uuid)
        defined=$("${virsh[@]}" list --uuid --all)
        if [[ $running == *{{ guest_uuid }}* ]]; then "${virsh[@]}" destroy {{ guest_uuid }}; fi
        if [[ $defined == *{{ guest_uuid }}* ]]; then "${virsh[@]}" undefine {{ guest_uuid }}; fi
      args:
        executable: /bin/bash
      register: guest_undefined
      changed_when: guest_undefined.stdout != ''

    - name: Delete the guest's files
      ansible.builtin.file:
        path: "{{ guest_files }}.{{ item }}"
        state: absent
      loop: [qcow2, seed, xml, user-data, meta-data, network-config]
