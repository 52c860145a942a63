schemaVersion: 1
name: default-export-hides-inject
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
