---
experiment_workload: input/{{ gloudsim_workload | normpath | basename }}
experiment_scenario: "{{ ['input/' ~ gloudsim_scenario | basename] if gloudsim_scenario else [] }}"
experiment_collected: "{{ gloudsim_results_dir }}/{{ gloudsim_run }}"
