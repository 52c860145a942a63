schemaVersion: 1
name: client-not-built
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
