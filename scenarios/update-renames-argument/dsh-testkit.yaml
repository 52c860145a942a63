schemaVersion: 1
name: update-renames-argument
subject:
  source: .
  updateFrom: ./previous
dsh:
  version: 0.1.0-rc.8
