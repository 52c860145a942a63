schemaVersion: 1
name: skipped-checks
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
skip: [inventory]
