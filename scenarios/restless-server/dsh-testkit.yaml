schemaVersion: 1
name: restless-server
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
