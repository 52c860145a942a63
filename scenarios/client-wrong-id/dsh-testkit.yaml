schemaVersion: 1
name: client-wrong-id
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
