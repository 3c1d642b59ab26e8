---
# The testbed of the GloudSim paper: 16 hosts with 7 VMs each. Every host exports a store, and the first runs the master.
# Host 3 is at 10.20.3.1, and its VM 5 at 10.20.3.15. Copy this file to inventory.yml and change it.
all:
  vars:
    ansible_user: debian

hypervisors:
  hosts:
    host01: { ansible_host: 10.20.1.1 }
    host02: { ansible_host: 10.20.2.1 }
    host03: { ansible_host: 10.20.3.1 }
    host04: { ansible_host: 10.20.4.1 }
    host05: { ansible_host: 10.20.5.1 }
    host06: { ansible_host: 10.20.6.1 }
    host07: { ansible_host: 10.20.7.1 }
    host08: { ansible_host: 10.20.8.1 }
    host09: { ansible_host: 10.20.9.1 }
    host10: { ansible_host: 10.20.10.1 }
    host11: { ansible_host: 10.20.11.1 }
    host12: { ansible_host: 10.20.12.1 }
    host13: { ansible_host: 10.20.13.1 }
    host14: { ansible_host: 10.20.14.1 }
    host15: { ansible_host: 10.20.15.1 }
    host16: { ansible_host: 10.20.16.1 }

stores:
  children:
    hypervisors:

master:
  hosts:
    host01:

agents:
  hosts:
    host[01:16]-vm[1:7]:
  vars:
    gloudsim_host: "{{ inventory_hostname[:6] }}"
    ansible_host: "10.20.{{ inventory_hostname[4:6] | int }}.{{ 10 + inventory_hostname[-1] | int }}"
    # Only guests.yml reads these.
    guest_hypervisor: kvm
    guest_prefix_length: 16
    guest_gateway: 10.20.0.1
