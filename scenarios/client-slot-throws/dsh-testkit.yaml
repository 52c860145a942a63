schemaVersion: 1
name: client-slot-throws
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
