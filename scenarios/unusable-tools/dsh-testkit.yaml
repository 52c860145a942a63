schemaVersion: 1
name: unusable-tools
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
