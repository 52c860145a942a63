schemaVersion: 1
name: removes-user-file
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
