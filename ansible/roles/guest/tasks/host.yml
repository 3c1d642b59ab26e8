---
- name: Install the tools for disks
  ansible.builtin.apt:
    name: [qemu-utils, cloud-image-utils]
    cache_valid_time: 86400
  when: gloudsim_install_packages | default(true) | bool

- name: Make the folder for disks
  ansible.builtin.file:
    path: "{{ guest_images_dir }}"
    state: directory
    mode: "0755"

- name: Look for the base image
  ansible.builtin.stat:
    path: "{{ guest_base_image }}"
    get_checksum: false
  register: guest_base

# Left to itself, get_url would replace the image whenever a newer one is published.
- name: Download the base image
  ansible.builtin.get_url:
    url: "{{ guest_image_url }}"
    checksum: "{{ guest_image_checksum }}"
    dest: "{{ guest_base_image }}"
    mode: "0444"
  when: not guest_base.stat.exists
