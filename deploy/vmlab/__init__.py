"""A small GloudSim cluster under QEMU. `deploy/lab` is its command, and docs/lab.md its manual."""
