schemaVersion: 1
name: poisoned-description
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
