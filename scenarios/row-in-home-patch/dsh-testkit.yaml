schemaVersion: 1
name: row-in-home-patch
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
exercise:
  - tool: case_add_account
