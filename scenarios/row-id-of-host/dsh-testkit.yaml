schemaVersion: 1
name: row-id-of-host
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
