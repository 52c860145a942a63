schemaVersion: 1
name: inject-as-object
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
