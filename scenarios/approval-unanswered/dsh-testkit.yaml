schemaVersion: 1
name: approval-unanswered
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
exercise:
  - tool: case_wipe
