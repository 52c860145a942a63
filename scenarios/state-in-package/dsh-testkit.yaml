schemaVersion: 1
name: state-in-package
subject:
  source: .
  updateFrom: ./previous
dsh:
  version: 0.1.0-rc.8
exercise:
  - tool: case_save
