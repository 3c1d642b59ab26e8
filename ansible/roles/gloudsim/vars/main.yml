---
# What follows from the settings and the inventory. The units in deploy/systemd know the same paths.
gloudsim_deploy_dir: "{{ playbook_dir }}/../deploy"
gloudsim_current_dir: "{{ lookup('ansible.builtin.env', 'PWD') }}"
gloudsim_results_dir: "{{ [gloudsim_current_dir, gloudsim_results] | path_join }}"
gloudsim_master_tls: /etc/gloudsim/master-tls
gloudsim_agent_tls: /etc/gloudsim/agent-tls
gloudsim_runs_dir: /var/lib/gloudsim/runs
gloudsim_run_dir: "{{ gloudsim_runs_dir }}/{{ gloudsim_run }}"
gloudsim_running_dir: /run/gloudsim-master
gloudsim_export_dir: /srv/gloudsim-checkpoints
gloudsim_mounts_dir: /mnt/gloudsim
# On Red Hat systems sudo leaves /usr/local/bin out.
gloudsim_path: /usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

gloudsim_addresses: >-
  {%- set addresses = {} -%}
  {%- for name in groups.master + groups.agents + groups.stores | default([]) -%}
  {%- set machine = hostvars[name] -%}
  {%- set _ = addresses.update({name: machine.gloudsim_address | default(machine.ansible_host) | default(name)}) -%}
  {%- endfor -%}
  {{ addresses }}

gloudsim_stores_setting: >-
  stores=[{% for name in [gloudsim_stores] | flatten %}{name={{ name | to_json }},
  path={{ [gloudsim_mounts_dir, name] | path_join | to_json }},
  host={{ hostvars[name].gloudsim_host | default(name) | to_json }}, nfs=true},{% endfor %}]

# The scenario's keys that describe the cluster, and then the user's.
gloudsim_set_arguments: >-
  {{ (['cluster.vms=' ~ gloudsim_vms, gloudsim_stores_setting] + [gloudsim_set] | flatten)
     | map('regex_replace', '^', '--set=') }}
gloudsim_listen_arguments:
  - --listen=0.0.0.0:{{ gloudsim_port }}
  - --tls={{ gloudsim_master_tls }}
  - --wait-s={{ gloudsim_wait_s }}
# A deployed testbed is meant to use CRIU, so the doctor asks for it by name unless the user names another back end.
gloudsim_doctor_arguments: "{{ ['--set=checkpoint.backend=criu'] + gloudsim_set_arguments }}"
