---
agent_fstab_marker: "# {mark} GloudSim's stores"
