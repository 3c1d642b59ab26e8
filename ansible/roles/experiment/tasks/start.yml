---
- name: Check the run's name
  ansible.builtin.import_tasks: name.yml

- name: Look for an earlier run of this name
  ansible.builtin.stat:
    path: "{{ gloudsim_run_dir }}/out/manifest.json"
    get_checksum: false
  register: experiment_earlier

- name: Check that the name is new
  ansible.builtin.assert:
    that: not experiment_earlier.stat.exists and experiment_collected is not exists
    fail_msg: There is a run named {{ gloudsim_run }} already. Choose another name, or use resume.yml or collect.yml.
    quiet: true

- name: Check that there is a workload
  ansible.builtin.assert:
    that: gloudsim_workload != ''
    fail_msg: Give a workload file or a folder of trace files with -e gloudsim_workload=PATH.
    quiet: true

- name: Delete what an attempt that never started left behind
  ansible.builtin.file:
    path: "{{ gloudsim_run_dir }}"
    state: absent

- name: Copy the workload, the scenario and its files
  ansible.builtin.copy:
    src: "{{ [gloudsim_current_dir, item] | path_join | normpath }}"
    dest: "{{ gloudsim_run_dir }}/input/"
    mode: "0644"
    directory_mode: "0755"
  loop: "{{ [gloudsim_workload, gloudsim_scenario, gloudsim_files] | flatten | reject('eq', '') }}"

- name: Write the master's arguments
  ansible.builtin.template:
    src: arguments.j2
    dest: "{{ gloudsim_run_dir }}/arguments"
    mode: "0644"

- name: Start the master
  ansible.builtin.import_tasks: resume.yml
