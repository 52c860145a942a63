schemaVersion: 1
name: lazy-import-not-packed
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
