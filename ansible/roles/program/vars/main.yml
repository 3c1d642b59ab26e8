---
program_units: [gloudsim-agent.service, gloudsim-master@.service]
program_loose_files: "{{ ['/usr/local/bin/gloudsim'] + program_units | map('regex_replace', '^', '/etc/systemd/system/') }}"
