schemaVersion: 1
name: client-missing-module
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
