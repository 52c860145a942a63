schemaVersion: 1
name: client-effect-throws
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
