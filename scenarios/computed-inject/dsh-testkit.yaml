schemaVersion: 1
name: computed-inject
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
