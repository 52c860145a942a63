schemaVersion: 1
name: tab-throws
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
