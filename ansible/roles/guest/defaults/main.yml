---
# The settings of guests.yml. A guest's address is its `ansible_host`, and its user is its `ansible_user`.
guest_hypervisor: kvm
guest_memory_mib: 1024
guest_cores: 1
guest_disk_gib: 10
# For KVM: a model that every host's CPU can provide. `guest_emulated` does without KVM, slowly.
guest_cpu_model: Westmere
guest_emulated: false

# The host's bridge to the testbed's network, which must exist. `guest_gateway` has no default.
guest_bridge: br0
guest_prefix_length: 24
guest_nameservers: ["{{ guest_gateway }}"]
guest_ssh_key: "{{ lookup('ansible.builtin.file', '~/.ssh/id_ed25519.pub') }}"

# A qcow2 image with cloud-init and Python.
guest_image_url: https://cloud.debian.org/images/cloud/trixie/latest/debian-13-generic-amd64.qcow2
guest_image_checksum: sha512:{{ guest_image_url | dirname }}/SHA512SUMS
guest_images_dir: /var/lib/libvirt/images/gloudsim
guest_libvirt_uri: "{{ {'kvm': 'qemu:///system', 'xen': 'xen:///system'}[guest_hypervisor] }}"
