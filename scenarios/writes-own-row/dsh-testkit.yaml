schemaVersion: 1
name: writes-own-row
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
