---
- name: Check the run's name
  ansible.builtin.import_tasks: name.yml

- name: Check that the run was not collected before
  ansible.builtin.assert:
    that: experiment_collected is not exists or gloudsim_force | bool
    fail_msg: "{{ experiment_collected }} exists. Add -e gloudsim_force=true to write over it."
    quiet: true

# Between a crash and its restart the unit is activating, so the wait goes on.
- name: Wait for the run to end (it goes on if this playbook is stopped)
  ansible.builtin.shell: |
    while :; do
      case $(systemctl show --property=ActiveState --value gloudsim-master@{{ gloudsim_run }}.service) in
        inactive) exit 0 ;;
        failed) exit 0 ;;
      esac
      sleep 3
    done
  changed_when: false
  vars:
    # Connect again whenever ssh drops, at most every 30 s.
    ansible_ssh_retries: 10000

- name: Read the end of the master's log
  ansible.builtin.shell: tail --lines=30 master.log && test -e out/summary.json
  args:
    chdir: "{{ gloudsim_run_dir }}"
  register: experiment_ending
  changed_when: false
  failed_when: false

- name: Check that the run has results
  ansible.builtin.assert:
    that: experiment_ending.rc | default(1) == 0
    fail_msg: |
      The run {{ gloudsim_run }} has no results. If it had begun, resume.yml carries on with it.
      {{ experiment_ending.stdout | default('') or experiment_ending.msg }}
    success_msg: "{{ experiment_ending.stdout | default('') }}"

- name: Fetch the run folder
  vars:
    archive: "{{ experiment_collected }}.tar.gz"
  block:
    - name: Pack the run folder and the master's log
      ansible.builtin.shell: |  # noqa: command-instead-of-module
        set -e
        tar --create --gzip --file run.tar.gz --transform 's,^master.log,logs/&,' master.log --directory out .
        chmod 644 run.tar.gz
      args:
        chdir: "{{ gloudsim_run_dir }}"
      changed_when: true

    - name: Fetch the archive
      ansible.builtin.fetch:
        src: "{{ gloudsim_run_dir }}/run.tar.gz"
        dest: "{{ archive }}"
        flat: true
      # Under sudo, fetch would hold the whole file in memory.
      become: false

    - name: Delete the master's copy of the archive
      ansible.builtin.file:
        path: "{{ gloudsim_run_dir }}/run.tar.gz"
        state: absent

    - name: Unpack the archive
      ansible.builtin.shell: |  # noqa: command-instead-of-module
        set -e
        mkdir -p {{ experiment_collected | quote }}
        tar -x --no-same-owner -f {{ archive | quote }} -C {{ experiment_collected | quote }}
        rm {{ archive | quote }}
      changed_when: true
      delegate_to: localhost
      become: false
