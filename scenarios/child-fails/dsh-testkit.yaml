schemaVersion: 1
name: child-fails
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
