schemaVersion: 1
name: linked-dependency
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
