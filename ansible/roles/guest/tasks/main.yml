---
- name: Create the guest on its host
  delegate_to: "{{ gloudsim_host }}"
  become: true
  block:
    - name: Prepare the host
      ansible.builtin.import_tasks: host.yml
      when: guest_first_on_host

    - name: Make the guest's disk
      ansible.builtin.command:
        argv: [qemu-img, create, -f, qcow2, -F, qcow2, -b, "{{ guest_base_image }}", "{{ guest_files }}.qcow2", "{{ guest_disk_gib }}G"]
        creates: "{{ guest_files }}.qcow2"

    - name: Write what cloud-init sets at the first boot
      ansible.builtin.copy:
        content: |
          #cloud-config
          {{ item.value | to_json }}
        dest: "{{ guest_files }}.{{ item.key }}"
        mode: "0644"
      loop: "{{ guest_cloud_init | dict2items }}"
      loop_control:
        label: "{{ item.key }}"

    - name: Put it on a disk
      ansible.builtin.command:
        argv:
          - cloud-localds
          - --network-config={{ guest_files }}.network-config
          - "{{ guest_files }}.seed"
          - "{{ guest_files }}.user-data"
          - "{{ guest_files }}.meta-data"
        creates: "{{ guest_files }}.seed"

    - name: Write the guest's definition
      ansible.builtin.template:
        src: "{{ playbook_dir }}/../deploy/libvirt/{{ guest_hypervisor }}.xml.j2"
        dest: "{{ guest_files }}.xml"
        mode: "0644"
      register: guest_definition

    # By UUID from here on, so that another's VM of the same name is left alone.
    - name: Ask libvirt about the guest
      ansible.builtin.command:
        argv: "{{ guest_virsh + ['domstate', guest_uuid] }}"
      environment:
        LC_ALL: C
      register: guest_state
      changed_when: false
      failed_when: false
      check_mode: false

    - name: Define the guest, to start with its host
      ansible.builtin.command:
        argv: "{{ guest_virsh + item }}"
      loop:
        - [define, --validate, "{{ guest_files }}.xml"]
        - [autostart, "{{ guest_uuid }}"]
      when: guest_definition is changed or guest_state.rc != 0
      changed_when: true

    - name: Start the guest
      ansible.builtin.command:
        argv: "{{ guest_virsh + ['start', guest_uuid] }}"
      when: guest_state.stdout | trim in ['', 'shut off']
      changed_when: true

- name: Wait for the guest's ssh
  ansible.builtin.wait_for:
    host: "{{ hostvars[inventory_hostname].ansible_host }}"
    port: 22
    search_regex: SSH
    timeout: 600
  delegate_to: "{{ gloudsim_host }}"
  tags: wait
