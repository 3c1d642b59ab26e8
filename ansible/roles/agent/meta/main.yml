---
dependencies:
  - role: gloudsim
